"""Short forms for those adapters of Beam and Dask whose own source would be hard to read."""

import ast
from typing import Any

from flowlaw.generators.codegen.values import Names, is_same
from flowlaw.generators.porting.scaffolding import OrNothing
from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.beam import combiners, functions
from flowlaw.spec.frontends.dask import tasks
from flowlaw.spec.python.calls import call_text


def _or_nothing(text: str) -> str:
    match ast.parse(text, mode="eval").body:
        case ast.Lambda(_, ast.List() | ast.ListComp() | ast.Call(ast.Attribute(attr="split"))):
            return text
        case ast.Lambda(arguments, body):
            return ast.unparse(
                ast.Lambda(arguments, ast.BoolOp(ast.Or(), [body, ast.Tuple([], ast.Load())]))
            )
    return text


class Spelling(Names):
    def text(self, value: Any) -> str:
        match value:
            case combiners.Phase(combiner, name):
                return self.text(getattr(combiner, name))
            case combiners.Merge(merge, compact) if self._changes_nothing(compact):
                return f"lambda a, b: {self.named(merge, 'merge', ('a', 'b'))}([a, b])"
            case combiners.OrDefault(phases):
                finish = self.named(phases.extract_output, "extract_output", ("x",))
                start = self.named(phases.create_accumulator, "create_accumulator", ("x",))
                return f"lambda x: {finish}({start}()) if x[1][0] is None else x[1][0][0]"
            case OrNothing(f) if (inner := self.text(f)).startswith("lambda"):
                return _or_nothing(inner)
            case functions.Curried(f, arguments, keywords):
                return self._applied(f, "*first", arguments, keywords)
            case functions.Spread(functions.Curried(f, arguments, keywords)):
                return self._applied(f, "*x", arguments, keywords)
            case tasks.Starred(f, arguments, keywords):
                return self._applied(f, "*x", arguments, keywords)
            case tasks.Applied(f, arguments, keywords) if type(value) is tasks.Applied:
                return self._applied(f, "x", arguments, keywords)
            case tasks.MethodCall(getter, arguments, keywords):
                callee = f"x.{getter.__reduce__()[1][0]}"
                return f"lambda x: {self._call_with(callee, [], arguments, keywords)}"
            case tasks.Field(index, optional=False) if not isinstance(index, list):
                return f"lambda x: x[{self.text(index)}]"
            case tasks.FromInitial(f, initial, is_factory):
                start = f"{self.named(initial, 'initial')}()" if is_factory else self.text(initial)
                return f"lambda x: {self.named(f, 'add', ('x',))}({start}, x)"
        return super().text(value)

    def _changes_nothing(self, compact: Any) -> bool:
        if isinstance(compact, combiners.Phase):
            return type(compact.combiner).compact is combiners.Combiner.compact
        return compact is adapters.identity

    def _applied(self, function: Any, first: str, arguments: Any, keywords: Any) -> str:
        callee = self.named(function, "function", ("x", "first"))
        call = self._call_with(callee, [first], arguments, keywords)
        return f"lambda {first if first == '*first' else 'x'}: {call}"

    def _call_with(self, callee: str, first: list[str], arguments: Any, keywords: Any) -> str:
        named = ((name, self._argument(value)) for name, value in keywords)
        return call_text(callee, [*first, *map(self._argument, arguments)], named)

    def _argument(self, value: Any) -> str:
        """An extra argument may be a side input or an item, which the driver has computed."""
        if (name := self.variable_for(value)) is not None:
            return name
        for name, held in reversed(self.variables.items()):
            if type(held) is list:
                if len(held) == 1 and is_same(held[0], value):
                    return f"{name}[0]"
                pairs = all(type(x) is tuple and len(x) == 2 for x in held)
                if type(value) is dict and pairs and is_same(dict(held), value):
                    return self.defined(f"dict({name})", f"{name}_by_key")
        return self.text(value)
