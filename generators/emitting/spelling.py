"""Short forms for those adapters of Beam and Dask whose own source would be hard to read."""

import ast
from typing import Any

from flowlaw.generators.emitting.values import Names
from flowlaw.generators.porting.scaffolding import OrNothing
from flowlaw.spec.frontends import adapters, beam_combining, beam_functions, dask_tasks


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
            case beam_combining.Phase(combiner, name):
                return self.text(getattr(combiner, name))
            case beam_combining.Merge(merge, compact) if self._changes_nothing(compact):
                return f"lambda a, b: {self.named(merge, 'merge', ('a', 'b'))}([a, b])"
            case beam_combining.OrDefault(phases):
                finish = self.named(phases.extract_output, "extract_output", ("x",))
                start = self.named(phases.create_accumulator, "create_accumulator", ("x",))
                return f"lambda x: {finish}({start}()) if x[1][0] is None else x[1][0][0]"
            case OrNothing(f) if (inner := self.text(f)).startswith("lambda"):
                return _or_nothing(inner)
            case beam_functions.Curried(f, arguments, keywords):
                return self._applied(f, "*first", arguments, keywords)
            case beam_functions.Spread(beam_functions.Curried(f, arguments, keywords)):
                return self._applied(f, "*x", arguments, keywords)
            case dask_tasks.Starred(f, arguments, keywords):
                return self._applied(f, "*x", arguments, keywords)
            case dask_tasks.Applied(f, arguments, keywords) if type(value) is dask_tasks.Applied:
                return self._applied(f, "x", arguments, keywords)
            case dask_tasks.MethodCall(getter, arguments, keywords):
                given = self._extra(arguments, keywords)
                return f"lambda x: x.{getter.__reduce__()[1][0]}({', '.join(given)})"
            case dask_tasks.Field(index, optional=False) if not isinstance(index, list):
                return f"lambda x: x[{self.text(index)}]"
            case dask_tasks.FromInitial(f, initial, is_factory):
                start = f"{self.named(initial, 'initial')}()" if is_factory else self.text(initial)
                return f"lambda x: {self.named(f, 'add', ('x',))}({start}, x)"
        return super().text(value)

    def _changes_nothing(self, compact: Any) -> bool:
        if isinstance(compact, beam_combining.Phase):
            return type(compact.combiner).compact is beam_combining.Combiner.compact
        return compact is adapters.identity

    def _applied(self, function: Any, first: str, arguments: Any, keywords: Any) -> str:
        callee = self.named(function, "function", ("x", "first"))
        given = ", ".join([first, *self._extra(arguments, keywords)])
        return f"lambda {first if first == '*first' else 'x'}: {callee}({given})"

    def _extra(self, arguments: Any, keywords: Any) -> list[str]:
        named = (f"**{{{name!r}: {self._argument(x)}}}" for name, x in keywords)
        plain = (f"{name}={self._argument(x)}" for name, x in keywords)
        are_names = all(name.isidentifier() for name, _ in keywords)
        return [*map(self._argument, arguments), *(plain if are_names else named)]

    def _argument(self, value: Any) -> str:
        """An extra argument may be a side input or an item, which the driver has computed."""
        latest_first = [*self.variables][::-1]
        if (name := self.variable_for(value, latest_first)) is not None:
            return name
        for name in latest_first:
            if type(held := self.variables[name]) is list:
                if len(held) == 1 and repr(held[0]) == repr(value):
                    return f"{name}[0]"
                pairs = all(type(x) is tuple and len(x) == 2 for x in held)
                if type(value) is dict and pairs and repr(dict(held)) == repr(value):
                    return self.defined(f"dict({name})", f"{name}_by_key")
        return self.text(value)
