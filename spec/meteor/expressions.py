"""Turns expressions into Python source.

Text from the script reaches the source only through `repr`, and a name only as `Names.fresh` spells
it, so neither can become code.
"""

import difflib
import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from flowlaw.spec.inputs.cells import LONGEST_NUMBER
from flowlaw.spec.meteor import library, listing, packages, runtime
from flowlaw.spec.meteor.syntax import Mistake, Node, position, text_of

_CASTS = {
    "int": "int", "decimal": "float", "double": "float", "string": "as_string", "bool": "as_bool",
}  # fmt: skip


class Names:
    """The globals of the compiled script, and the packages that it uses."""

    def __init__(self) -> None:
        self.namespace: dict[str, Any] = {f.__name__: f for f in runtime.HELPERS}
        self.packages: dict[str, packages.Package] = {}
        self.included_at: int | None = None  # the script's line that stands for an included file
        self._numbers = itertools.count(1)

    def fresh(self, hint: str) -> str:
        """Return a new identifier. Its number keeps it apart from keywords and built-ins."""
        return f"{re.sub('[^A-Za-z_]', '', hint).strip('_') or 'v'}_{next(self._numbers)}"

    def bind(self, hint: str, value: Any) -> str:
        name = next((n for n, x in self.namespace.items() if x is value), None) or self.fresh(hint)
        self.namespace[name] = value
        return name

    def mark(self, node: Node) -> str:
        return listing.mark(self.included_at or position(node)[0])

    def offered(self, kind: str) -> packages.Table:
        """Return the packages' "operators" or "functions". The last package wins a plain name."""
        return {
            spelling: function
            for prefix, package in self.packages.items()
            for name, function in getattr(package, kind).items()
            for spelling in (name, f"{prefix}:{name}")
        }


def unknown(kind: str, name: str, known: Iterable[str], at: Node) -> Mistake:
    close = difflib.get_close_matches(name, list(known), 1)
    return Mistake(f"unknown {kind} {name}" + "".join(f"; did you mean {x}?" for x in close), at)


@dataclass(frozen=True)
class Binding:
    code: str
    arity: int | None = None  # of a function that the script defines
    may_be_absent: bool = False  # a record that an outer join may lack


@dataclass(frozen=True)
class Scope:
    """The constants, functions and current records that an expression may name."""

    names: Names
    bindings: dict[str, Binding] = field(default_factory=dict)

    def having(self, bindings: dict[str, Binding]) -> "Scope":
        return replace(self, bindings=self.bindings | bindings)

    def code(self, node: Node) -> str:
        rule: Callable[..., str] = getattr(self, f"_{node.data}")
        return self.names.mark(node) + rule(node, *node.children)

    def _each(self, nodes: Sequence[Node]) -> list[str]:
        return [self.code(node) for node in nodes]

    def _number(self, node: Node, digits: str) -> str:
        if len(digits) > LONGEST_NUMBER or math.isinf(float(digits)):
            raise Mistake("this number is too large", node)
        return repr(int(digits) if digits.isdigit() else float(digits))

    def _string(self, _: Node, token: Node) -> str:
        return repr(text_of(token))

    def _true(self, node: Node) -> str:
        return repr({"true": True, "false": False, "null": None}[node.data])

    _false = _null = _true

    def _array(self, _: Node, *items: Node) -> str:
        return f"[{', '.join(self._each(items))}]"

    def _object(self, _: Node, *entries: Node) -> str:
        return "{" + ", ".join(map(self._entry, entries)) + "}"

    def _entry(self, node: Node) -> str:
        if node.data == "pair":
            key, value = node.children
            return f"{text_of(key) if key.type == 'STRING' else str(key)!r}: {self.code(value)}"
        last = node.children[-1] if node.data == "path" else node
        if last.data == "everything":
            return f"**fields({self._path(node, *node.children[:-1])})"
        if last.data not in ("field", "safe_field", "variable"):
            raise Mistake("this field needs a name, as in {name: ...}", node)
        return f"{last.children[0].lstrip('$')!r}: {self.code(node)}"

    def _conditional(self, _: Node, *parts: Node) -> str:
        test, then, otherwise = self._each(parts)
        return f"({then} if {test} else {otherwise})"

    def _disjunction(self, _: Node, *parts: Node) -> str:
        return f"bool({' or '.join(self._each(parts))})"

    def _conjunction(self, _: Node, *parts: Node) -> str:
        return f"bool({' and '.join(self._each(parts))})"

    def _member(self, _: Node, item: Node, array: Node) -> str:
        return f"({self.code(item)} in elements({self.code(array)}))"

    def _stranger(self, node: Node, item: Node, array: Node) -> str:
        return f"(not {self._member(node, item, array)})"

    def _sum(self, _: Node, *parts: Node) -> str:
        """Operands alternate with the grammar's operators, which Python spells alike."""
        return f"({' '.join(x if isinstance(x, str) else self.code(x) for x in parts)})"

    _product = _comparison = _sum

    def _negation(self, _: Node, operand: Node) -> str:
        return f"(not {self.code(operand)})"

    def _negative(self, _: Node, _sign: Node, operand: Node) -> str:
        return f"(-{self.code(operand)})"

    def _prefix_cast(self, _: Node, cast: str, operand: Node) -> str:
        return f"{_CASTS[cast[1:-1].strip()]}({self.code(operand)})"

    def _suffix_cast(self, _: Node, operand: Node, cast: Node) -> str:
        if cast not in _CASTS:
            raise Mistake(f"a cast is to one of {', '.join(_CASTS)}, not to {cast}", cast)
        return f"{_CASTS[cast]}({self.code(operand)})"

    def _variable(self, node: Node, name: str) -> str:
        if name not in self.bindings:
            records = ", ".join(x for x in self.bindings if x.startswith("$")) or "none"
            raise Mistake(f"{name} is no current record here; those are: {records}", node)
        return self.bindings[name].code

    def _path(self, _: Node, start: Node, *steps: Node) -> str:
        code = self.code(start)
        is_record = start.data == "variable"
        return self._walk(code, steps, is_record and self.bindings[start.children[0]].may_be_absent)

    def _walk(self, code: str, steps: Sequence[Node], may_be_absent: bool = False) -> str:
        if not steps:
            return code
        step, *rest = steps
        match step.data, step.children:
            case ("field" | "safe_field") as access, [name]:
                code = f"{'safe_field' if may_be_absent else access}({code}, {str(name)!r})"
            case "index", [index]:
                code = f"element({code}, {self.code(index)})"
            case "slice", bounds:
                code = f"between({code}, {', '.join(self._each(bounds))})"
            case "method", [name, arguments]:
                code = self._apply(str(name), name, [code, *self._each(arguments.children)])
            case "each", _:
                inner = list(itertools.takewhile(lambda later: later.data != "method", rest))
                item, rest = self.names.fresh("item"), rest[len(inner) :]
                code = f"[{self._walk(item, inner)} for {item} in elements({code})]"
            case _:
                raise Mistake(".* belongs directly in an object, as in {$x.*}", step)
        return self._walk(code, rest, may_be_absent)

    def _name(self, node: Node, *parts: str) -> str:
        if (name := ":".join(parts)) in self.bindings:
            return self.bindings[name].code
        if name in self._functions():
            raise Mistake(f"{name} is a function; call it, or pass it as &{name}", node)
        raise unknown("name", name, self.bindings, node)

    _qualified = _name

    def _reference(self, node: Node, name: Node) -> str:
        return self._callee(":".join(name.children), node)

    def _call(self, node: Node, name: Node, arguments: Node) -> str:
        return self._apply(":".join(name.children), node, self._each(arguments.children))

    def _function(self, node: Node, parameters: Node, body: Node) -> str:
        bound = {str(name): Binding(self.names.fresh(name)) for name in parameters.children}
        if len(bound) < len(parameters.children):
            raise Mistake("two parameters have one name", node)
        codes = ", ".join(binding.code for binding in bound.values())
        return f"(lambda {codes}: {self.having(bound).code(body)})"

    def _functions(self) -> packages.Table:
        return library.FUNCTIONS | self.names.offered("functions")

    def _callee(self, name: str, at: Node) -> str:
        if name in self.bindings:
            return self.bindings[name].code
        if name == "javaudf":
            raise Mistake("javaudf is not supported; write the function in a Python package", at)
        if name not in (functions := self._functions()):
            raise unknown("function", name, [*functions, *self.bindings], at)
        return self.names.bind(name, functions[name])

    def _apply(self, name: str, at: Node, arguments: list[str]) -> str:
        callee = self._callee(name, at)
        if name not in self.bindings:
            packages.check_call(self._functions()[name], name, at, len(arguments))
        elif (arity := self.bindings[name].arity) not in (None, len(arguments)):
            raise Mistake(f"{name} has {arity} parameter(s), but is given {len(arguments)}", at)
        return f"{callee}({', '.join(arguments)})"
