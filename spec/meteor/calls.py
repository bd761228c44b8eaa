"""One call of an operator: its inputs and its properties."""

from collections.abc import Collection
from dataclasses import dataclass

from flowlaw.spec.meteor.expressions import Binding, Scope
from flowlaw.spec.meteor.syntax import Mistake, Node


@dataclass(frozen=True)
class Operand:
    alias: str  # what expressions call its current record
    stream: str  # the Python name of its RDD
    key: Node | None
    node: Node


class Properties(dict[str, Node]):
    """The expression of each property. `preserve $x, $y` is read as `preserve [$x, $y]`."""

    def __init__(self, node: Node) -> None:
        self._names = [entry.children[0] for entry in node.children]
        for entry in node.children:
            name, *values = entry.children
            if name in self:
                raise Mistake(f"{name} is given twice", name)
            if len(values) > 1 and name != "preserve":
                raise Mistake(f"{name} takes one expression; put several in [...]", values[1])
            self[str(name)] = type(node)("array", values, entry.meta) if values[1:] else values[0]

    def allow(self, owner: str, allowed: Collection[str]) -> None:
        for name in self._names:
            if name not in allowed:
                advice = f"it has {', '.join(allowed)}" if allowed else "is a ';' missing?"
                raise Mistake(f"{owner} has no property {name}; {advice}", name)


@dataclass(frozen=True)
class Call:
    name: str
    operands: list[Operand]
    properties: Properties
    scope: Scope
    node: Node

    def expect(self, fewest: int, most: int | None, *properties: str) -> None:
        self.properties.allow(self.name, properties)
        if len(self.operands) < fewest:
            raise Mistake(f"{self.name} takes at least {fewest} inputs", self.node)
        if most is not None and len(self.operands) > most:
            count = "one input" if most == 1 else f"at most {most} inputs"
            raise Mistake(f"{self.name} takes {count}", self.operands[most].node)

    def required(self, name: str) -> Node:
        if name not in self.properties:
            raise Mistake(f"{self.name} needs `{name}`", self.node)
        return self.properties[name]

    def mark(self, name: str) -> str:
        """Return the note that puts a step on the line of the property `name`."""
        return self.scope.names.mark(self.properties.get(name, self.node))

    def require_distinct_aliases(self) -> None:
        for i, operand in enumerate(self.operands):
            if any(operand.alias == earlier.alias for earlier in self.operands[:i]):
                raise Mistake(
                    f"two inputs are called {operand.alias}; write $a in $x", operand.node
                )

    def on_record(self, operand: Operand, node: Node, template: str = "{}") -> str:
        """Return a function of a `record` that puts the value of `node` in `template`."""
        code = self.scope.having({operand.alias: Binding("record")}).code(node)
        return f"lambda record: {template.format(code)}"
