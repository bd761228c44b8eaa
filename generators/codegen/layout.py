"""Breaks a long expression into lines, and keeps the text of each part that fits."""

import ast

INDENT = "    "
_SIGNS = {
    ast.BitOr: "|", ast.BitAnd: "&", ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/",
}  # fmt: skip
_LOOSE = ast.BinOp | ast.BoolOp | ast.Compare | ast.UnaryOp | ast.IfExp | ast.Lambda


def laid_out(opening: str, expression: str, indent: str, width: int) -> str:
    """Return a statement of `opening` and `expression`."""
    layout = _Layout(f"({expression})", width)
    node = ast.parse(layout.text, mode="eval").body
    if layout.fits(line := f"{indent}{opening}{expression}"):
        return line
    if isinstance(node, ast.Call) and len(_calls(node)) < 2:
        return "\n".join(layout.rows(node, indent, opening))
    if not isinstance(node, ast.Call | ast.BinOp):
        return line
    return "\n".join([f"{indent}{opening}(", *layout.broken(node, indent + INDENT), f"{indent})"])


def _calls(node: ast.expr) -> list[ast.Call]:
    """Return the method calls in a row that `node` ends with, from the first."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return [*_calls(node.func.value), node]
    return []


class _Layout:
    """Its methods lay out an expression inside brackets, between `before` and `after`."""

    def __init__(self, text: str, width: int) -> None:
        self.text, self.width = text, width

    def fits(self, line: str) -> bool:
        return len(line) <= self.width and "\n" not in line

    def _source(self, node: ast.AST) -> str:
        return ast.get_source_segment(self.text, node) or ""

    def rows(self, node: ast.expr, indent: str, before: str = "", after: str = "") -> list[str]:
        line = f"{indent}{before}{self._source(node)}{after}"
        return [line] if self.fits(line) else self.broken(node, indent, before, after)

    def broken(self, node: ast.expr, indent: str, before: str = "", after: str = "") -> list[str]:
        match node:
            case ast.Call(ast.Attribute()):
                return self._chain(_calls(node), indent, before, after)
            case ast.Call(function) if not isinstance(function, _LOOSE):
                return self._call(node, indent, before + self._source(function), after)
            case ast.BinOp(ast.Constant() | ast.JoinedStr() as label, ast.RShift(), transform):
                return self.rows(transform, indent, f"{before}{self._source(label)} >> ", after)
            case ast.BinOp(left, op, right) if type(op) in _SIGNS:
                is_same = isinstance(left, ast.BinOp) and type(left.op) is type(op)
                first = (self.broken if is_same else self._operand)(left, indent, before)
                return first + self._operand(right, indent, f"{_SIGNS[type(op)]} ", after)
            case ast.Lambda(_, ast.ListComp() | ast.Tuple() | ast.List() | ast.Call() as body):
                return self.broken(
                    body, indent, f"{before}lambda {ast.unparse(node.args)}: ", after
                )
            case ast.Tuple(parts) | ast.List(parts):
                opening, closing = "()" if isinstance(node, ast.Tuple) else "[]"
                inner = (row for x in parts for row in self.rows(x, indent + INDENT, after=","))
                return [f"{indent}{before}{opening}", *inner, f"{indent}{closing}{after}"]
            case ast.ListComp(head, loops):
                texts = [self._source(head), *(ast.unparse(loop).strip() for loop in loops)]
                inner = (f"{indent}{INDENT}{text}" for text in texts)
                return [f"{indent}{before}[", *inner, f"{indent}]{after}"]
        return [f"{indent}{before}{self._source(node)}{after}"]

    def _operand(self, node: ast.expr, indent: str, before: str = "", after: str = "") -> list[str]:
        is_labelled = isinstance(node, ast.BinOp) and isinstance(node.op, ast.RShift)
        if not isinstance(node, _LOOSE) or (is_labelled and before == "| "):
            return self.rows(node, indent, before, after)
        if self.fits(line := f"{indent}{before}({self._source(node)}){after}"):
            return [line]
        return [f"{indent}{before}(", *self.rows(node, indent + INDENT), f"{indent}){after}"]

    def _chain(self, calls: list[ast.Call], indent: str, before: str, after: str) -> list[str]:
        *rows, start = self._operand(calls[0].func.value, indent, before)  # type: ignore[attr-defined]
        start = start.removeprefix(indent)
        for call in calls:
            name = f"{start}.{call.func.attr}"  # type: ignore[attr-defined]
            rows += self._call(call, indent, name, after * (call is calls[-1]))
            start = ""
        return rows

    def _call(self, call: ast.Call, indent: str, callee: str, after: str) -> list[str]:
        parts = [("", x) for x in call.args]
        parts += [(f"{x.arg}=" if x.arg else "**", x.value) for x in call.keywords]
        arguments = ", ".join(name + self._source(value) for name, value in parts)
        if self.fits(line := f"{indent}{callee}({arguments}){after}") or not parts:
            return [line]
        comma = "," * (len(parts) > 1)
        each = (self.rows(value, indent + INDENT, name, comma) for name, value in parts)
        return [f"{indent}{callee}(", *(row for rows in each for row in rows), f"{indent}){after}"]
