"""A program as the text of its file. A rewrite edits that text, and the result is what runs."""

import ast
import difflib
import itertools
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from flowlaw.generators.codegen.layout import laid_out
from flowlaw.generators.rewriting.rule import Proposal
from flowlaw.spec.errors import Location

WIDTH = 100
Patch = tuple[int, int, str]  # the text between two offsets in bytes, and what replaces it


@dataclass(frozen=True)
class Change:
    """Neighbouring lines that a rewrite changes."""

    where: Location
    before: str
    after: str


@dataclass(frozen=True)
class Text:
    file: str
    old_text: str
    text: str

    @cached_property
    def tree(self) -> ast.Module:
        return ast.parse(self.text)

    @property
    def code_file(self) -> str:
        """The file name that the code of this text runs under."""
        return self.file

    def editable(self) -> list[ast.AST]:
        """Return the parts of the tree whose edits take effect when the text is loaded."""
        raise NotImplementedError

    def unedited_use(self) -> str | None:
        return None

    @cached_property
    def _edits(self) -> list[tuple[str, int, int, int, int]]:
        old, new = lines_of(self.old_text), lines_of(self.text)
        edits = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        return [edit for edit in edits if edit[0] != "equal"]

    @property
    def edited_lines(self) -> set[int]:
        return {line + 1 for _, a, b, _, _ in self._edits for line in range(a, b)}

    def changes(self) -> list[Change]:
        old, new = lines_of(self.old_text), lines_of(self.text)
        return [
            Change(Location(self.file, a + 1), "\n".join(old[a:b]), "\n".join(new[c:d]))
            for _, a, b, c, d in self._edits
        ]

    # Editing

    def rewritten(self, proposal: Proposal) -> Self:
        dropped = [x.assignment for x in proposal.absorbs if x.assignment and x.readers == 1]
        patches = [self._inserted(*prelude) for prelude in proposal.preludes.items()]
        for step, after in {proposal.step: proposal.after, **proposal.others}.items():
            if step.assignment and after == str(step):
                dropped.append(step.assignment)
            else:
                patches.append(self._replaced(step.node, after))
        patches += [(self._starts[x.lineno - 1], self._starts[end_of(x)[0]], "") for x in dropped]
        patches += self._heading(proposal)
        data = self.text.encode()
        for start, end, text in sorted(set(patches), reverse=True):
            data = data[:start] + text.encode() + data[end:]
        return replace(self, text=data.decode())._tidied()

    def _heading(self, proposal: Proposal) -> list[Patch]:
        """Put new imports after those that come before the step, and new definitions after them."""
        if not (proposal.imports or proposal.definitions):
            return []
        body, line = self.tree.body, proposal.step.node.lineno
        earlier = [
            x for x in body if isinstance(x, ast.Import | ast.ImportFrom) and x.lineno < line
        ]
        earlier = earlier or body[: ast.get_docstring(self.tree) is not None]  # type: ignore[assignment]
        place = self._starts[end_of(earlier[-1])[0] if earlier else first_line(body[0]) - 1]
        parts = [f"{line}\n" for line in proposal.imports]
        parts += [f"\n\n{text}\n" for text in proposal.definitions]
        return [(place, place, "".join(parts) + "\n\n" * (not earlier))]

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *itertools.accumulate(map(len, self.text.encode().splitlines(keepends=True)))]

    def _offset(self, line: int, column: int) -> int:
        return self._starts[line - 1] + column

    def _inserted(self, statement: ast.stmt, lines: str) -> Patch:
        start = self._starts[statement.lineno - 1]
        return start, start, textwrap.indent(f"{self._quoted(lines)}\n", self._indent(statement))

    def _indent(self, node: ast.stmt | ast.expr) -> str:
        line = self.text.encode()[self._starts[node.lineno - 1] :].decode()
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _replaced(self, node: ast.expr, after: str) -> Patch:
        """Keep the start of a chain that stays as it is, and the user's way to break its lines."""
        new = ast.parse(after, mode="eval").body
        start, end = self._offset(node.lineno, node.col_offset), self._offset(*end_of(node))
        links = {ast.dump(link): link for link in _links(node)}
        calls: list[str] = []
        for link in _links(new):
            if kept := links.get(ast.dump(link)):
                cut = self._offset(*end_of(kept))
                if gap := re.match(rb"([\s\\]*)[.|]", self.text.encode()[cut:end]):
                    return cut, end, self._quoted("".join(gap[1].decode() + x for x in calls))
            if inner := _receiver(link):
                calls.insert(0, ast.unparse(link).removeprefix(ast.unparse(inner)).lstrip())
        return start, end, self._quoted(after)

    def _tidied(self) -> Self:
        """Lay out anew each statement in which an edit has made a line too long."""
        lines, data = lines_of(self.text), self.text.encode()
        new = (line for _, _, _, c, d in self._edits for line in range(c, d))
        long = {line + 1 for line in new if len(lines[line]) > WIDTH}
        try:
            nodes = list(ast.walk(self.tree)) if long else []
        except SyntaxError:  # whoever loads the text drops it
            return self
        simple = (x for x in nodes if isinstance(x, ast.Assign | ast.Return | ast.Expr))
        for node in sorted(simple, key=end_of, reverse=True):
            start, end = self._offset(node.lineno, node.col_offset), self._offset(*end_of(node))
            is_alone = node.col_offset == len(indent := self._indent(node))
            is_long = not long.isdisjoint(range(node.lineno, end_of(node)[0] + 1))
            if node.value and is_alone and is_long and b"#" not in data[start:end]:
                before = data[start : self._offset(node.value.lineno, node.value.col_offset)]
                opening = before.decode().rstrip("( \t\r\n\\")
                value = ast.get_source_segment(self.text, node.value) or ""
                text = laid_out(opening and f"{opening} ", value, indent, WIDTH)
                data = data[:start] + text.removeprefix(indent).encode() + data[end:]
        return replace(self, text=data.decode())

    def _quoted(self, new: str) -> str:
        """Return `new` with the quotes that the file prefers, where that needs no escape."""
        if self.old_text.count("'") > self.old_text.count('"'):
            return new
        literal = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
        return re.sub(literal, lambda x: x[0] if set(x[0]) & set('"{') else f'"{x[0][1:-1]}"', new)


def lines_of(text: str) -> list[str]:
    """Split as Python does. `splitlines` also splits at characters that a string may hold."""
    return text.split("\n") if text else []


def end_of(node: Any) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset


def first_line(node: ast.stmt | ast.expr) -> int:
    return min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))


def _receiver(node: ast.expr) -> ast.expr | None:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):  # as in Beam
        return node.left
    is_method = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    return node.func.value if is_method else None  # type: ignore[attr-defined]


def _links(node: ast.expr | None) -> Iterator[ast.expr]:
    """Yield a chain of method calls, and each shorter chain that it starts with."""
    while node is not None:
        yield node
        node = _receiver(node)
