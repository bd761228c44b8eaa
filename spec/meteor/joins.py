"""`join`, as a chain of joins of two. A row of the chain is a nest of pairs: ((x, y), z)."""

from collections.abc import Iterator, Sequence

from flowlaw.spec.meteor.calls import Call, Operand
from flowlaw.spec.meteor.expressions import Binding, Scope
from flowlaw.spec.meteor.syntax import Mistake, Node, variables_in


def join(call: Call) -> str:
    call.expect(2, None, "preserve", "where", "into")
    call.require_distinct_aliases()
    return _Chain(call).lowered()


def _conjuncts(node: Node) -> Iterator[Node]:
    if node.data == "conjunction":
        for part in node.children:
            yield from _conjuncts(part)
    else:
        yield node


class _Chain:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._operands = {operand.alias: operand for operand in call.operands}
        where = call.required("where")
        self._scope(list(self._operands)).code(where)  # refuses a record that is no input
        self._conditions = list(_conjuncts(where))
        self._preserved = self._read_preserved()
        self._joined: list[str] = []

    def _read_preserved(self) -> set[str]:
        if (node := self._call.properties.get("preserve")) is None:
            return set()
        for item in node.children if node.data == "array" else [node]:
            if item.data != "variable" or item.children[0] not in self._operands:
                raise Mistake(f"preserve takes inputs: {', '.join(self._operands)}", item)
        return variables_in(node)

    def lowered(self) -> str:
        lookups = self._take_lookups()
        waiting = [alias for alias in self._operands if alias not in lookups]
        if not waiting:
            raise Mistake("every input stands to the right of `in`", self._call.node)
        self._joined.append(waiting.pop(0))
        code = self._operands[self._joined[0]].stream
        while waiting:
            # An outer join depends on the order of its inputs; any other avoids cross products.
            linked = [] if self._preserved else [alias for alias in waiting if self._keys(alias)]
            waiting.remove(alias := (linked or waiting)[0])
            code = self._extended(code, self._operands[alias])
        for alias, (test, filters) in lookups.items():
            code = self._looked_up(code, self._operands[alias], test, filters)
        if self._conditions:
            code += f".filter({self._test(self._conditions)})"
        return f"{code}{self._call.mark('into')}.map(lambda row: {self._result()})"

    def _take_lookups(self) -> dict[str, tuple[Node, list[Node]]]:
        """Take out each `in` and `not in` between inputs, with the tests on its right input."""
        lookups = {}
        for test in [x for x in self._conditions if x.data in ("member", "stranger")]:
            left, right = map(variables_in, test.children)
            if left and len(right) == 1 and not left & right:
                if self._preserved:
                    raise Mistake("a join with `in` between inputs cannot preserve one", test)
                (alias,) = right
                if alias in lookups:
                    raise Mistake(f"{alias} stands to the right of `in` twice", test)
                filters = [x for x in self._conditions if variables_in(x) == right]
                self._drop([test, *filters])
                lookups[alias] = test, filters
        return lookups

    def _drop(self, taken: Sequence[Node]) -> None:
        self._conditions = [x for x in self._conditions if all(x is not y for y in taken)]

    def _scope(self, aliases: Sequence[str], is_outer: bool = False) -> Scope:
        places = {
            alias: "row" + "[0]" * (len(aliases) - 1 - i) + "[1]" * (i > 0)
            for i, alias in enumerate(aliases)
        }
        return self._call.scope.having(
            {alias: Binding(place, may_be_absent=is_outer) for alias, place in places.items()}
        )

    def _row_scope(self) -> Scope:
        return self._scope(self._joined, bool(self._preserved))

    def _test(self, conditions: Sequence[Node]) -> str:
        return f"lambda row: {' and '.join(map(self._row_scope().code, conditions)) or True}"

    def _keys(self, alias: str) -> list[tuple[Node, Node, Node]]:
        """Return each equation between the rows so far and `alias`, with those two sides."""
        found = []
        for test in self._conditions:
            if test.data == "comparison" and test.children[1] == "==":
                for old, new in (test.children[::2], test.children[::-2]):
                    named = variables_in(old)
                    if named and named <= set(self._joined) and variables_in(new) == {alias}:
                        found.append((test, old, new))
        return found

    def _extended(self, code: str, operand: Operand) -> str:
        keys = self._keys(operand.alias)
        self._drop([test for test, _, _ in keys])
        left = code + _keyed(self._row_scope(), [old for _, old, _ in keys])
        right = operand.stream + _keyed(self._scope([operand.alias]), [new for _, _, new in keys])
        keeps = bool(self._preserved & set(self._joined)), operand.alias in self._preserved
        no_row = "(" * (len(self._joined) - 1) + "None" + ", None)" * (len(self._joined) - 1)
        self._joined.append(operand.alias)
        ready = [x for x in self._conditions if variables_in(x) <= set(self._joined)]
        self._drop(ready)
        if any(keeps):
            rest = f"{self._test(ready)}, {keeps[0]}, {keeps[1]}, {no_row}"
            return f"{left}.cogroup({right}).flatMap(lambda entry: outer_pairs(*entry[1], {rest}))"
        pairs = f"{left}.join({right}).values()" if keys else f"{code}.cartesian({operand.stream})"
        return f"{pairs}.filter({self._test(ready)})" if ready else pairs

    def _looked_up(self, code: str, operand: Operand, test: Node, filters: list[Node]) -> str:
        item, among = test.children
        rows = code + _keyed(self._row_scope(), [item])
        keys = operand.stream
        keys += "".join(f".filter({self._call.on_record(operand, x)})" for x in filters)
        keys += f".map({self._call.on_record(operand, among, '(frozen({}), None)')})"
        if test.data == "stranger":
            return f"{rows}.subtractByKey({keys}).values()"
        return f"{rows}.join({keys}.distinct()).map(lambda entry: entry[1][0])"

    def _result(self) -> str:
        scope = self._row_scope()
        if "into" in self._call.properties:
            return scope.code(self._call.properties["into"])
        named = (f"{alias[1:]!r}: {scope.bindings[alias].code}" for alias in self._joined)
        return "{" + ", ".join(named) + "}" if len(self._joined) > 1 else "row"


def _keyed(scope: Scope, parts: Sequence[Node]) -> str:
    key = ", ".join(f"frozen({scope.code(part)})" for part in parts)
    return f".map(lambda row: (({key}), row))"
