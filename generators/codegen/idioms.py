"""How another engine spells PySpark's calls. A spelling may be wrong, so its user proves it."""

import ast
import inspect
from typing import ClassVar

from flowlaw.generators.codegen import expressions as e
from flowlaw.generators.codegen.chains import Chain
from flowlaw.generators.codegen.values import Names, Unprintable
from flowlaw.spec.python.variables import bound_names, mentioned_names, own_names


def spelled(template: str, **functions: str) -> str:
    """Return the lambda `template` with `functions` in it. A call of a lambda is written out."""
    given = {name: e.parsed(text) for name, text in functions.items()}
    node = e.parsed(template)
    # A lambda's parameters go when it is applied, but the variables of its loops stay.
    taken = [ast.Name(x) for f in given.values() for x in mentioned_names(f) - own_names(f)]
    own = {name: e.fresh(name, *taken) for name in bound_names(node)}
    for part in ast.walk(node):
        if isinstance(part, ast.Name | ast.arg):
            slot = "id" if isinstance(part, ast.Name) else "arg"
            setattr(part, slot, own.get(getattr(part, slot), getattr(part, slot)))

    def change(part: ast.expr) -> ast.expr | None:
        match part:
            case ast.Call(ast.Name(name), arguments) if name in given:
                return _applied(given[name], [e.changed(x, change) for x in arguments])
            case ast.Name(name):
                return given.get(name)
        return None

    return ast.unparse(e.simplified(e.changed(node, change)))


def _applied(function: ast.expr, arguments: list[ast.expr]) -> ast.expr:
    if isinstance(function, ast.Lambda) and len(function.args.args) == len(arguments):
        names = (parameter.arg for parameter in function.args.args)
        return e.substituted(function.body, dict(zip(names, arguments, strict=True)))
    return ast.Call(function, arguments, [])


def built_in_for(merge: str) -> str | None:
    """Return `sum`, `min` or `max`, if that is what the function `merge` does to two numbers."""
    text = spelled("lambda a, b: f(a, b)", f=merge)
    match ast.parse(text, mode="eval").body:
        case ast.Lambda(_, ast.BinOp(ast.Name(), ast.Add(), ast.Name())):
            return "sum"
        case ast.Lambda(_, ast.Call(f, [ast.Name(), ast.Name()], [])):
            name = ast.unparse(f).removeprefix("operator.")
            return {"add": "sum", "min": "min", "max": "max"}.get(name)
    return None


class Idiom:
    """A method has the name and the parameters of PySpark's, and takes its arguments as source.

    Those here rest on a few others. With `is_brief`, an engine's short forms are used, which
    hold only for some types.
    """

    engine: ClassVar[str]
    link: ClassVar[str] = "."
    remark: ClassVar[str | None] = None  # a comment for the top of the program

    def __init__(self, names: Names, is_brief: bool) -> None:
        self.names, self.is_brief = names, is_brief
        self.counters: list[str] = []  # of the loops that are being written

    def enter_loop(self) -> str:
        self.counters.append(self.names.fresh("turn"))
        return self.counters[-1]

    def then(self, chain: Chain, call: str) -> Chain:
        """Return `chain`, followed by what stands for the PySpark `call`."""
        node = ast.parse(call, mode="eval").body
        assert isinstance(node, ast.Call)
        name = ast.unparse(node.func).replace("__add__", "union")
        arguments = [ast.get_source_segment(call, x) for x in node.args]
        keywords = {x.arg or "": ast.get_source_segment(call, x.value) for x in node.keywords}
        method = getattr(self, name, None)
        if not inspect.ismethod(method):
            raise Unprintable(f"{self.engine} has nothing that stands for {name}")
        try:
            inspect.signature(method).bind(chain, *arguments, **keywords)
        except TypeError:
            raise Unprintable(f"{self.engine} has no {name} with these arguments") from None
        found: Chain = method(Chain(chain.start, chain.calls, self.link), *arguments, **keywords)
        return found

    def map(self, chain: Chain, f: str, preservesPartitioning: str = "") -> Chain:
        raise NotImplementedError

    def flatMap(self, chain: Chain, f: str, preservesPartitioning: str = "") -> Chain:
        raise NotImplementedError

    def groupByKey(self, chain: Chain, numPartitions: str = "") -> Chain:
        raise NotImplementedError

    def cogroup(self, chain: Chain, other: str, numPartitions: str = "") -> Chain:
        raise NotImplementedError

    def reduceByKey(self, chain: Chain, func: str, numPartitions: str = "") -> Chain:
        raise NotImplementedError

    def _on_pairs(self, chain: Chain, body: str, is_flat: bool = False, **functions: str) -> Chain:
        """Map pairs by `body`, which reads a `key` and a `value`."""
        parts = {"key": e.parsed("pair[0]"), "value": e.parsed("pair[1]")}
        f = spelled(f"lambda pair: {ast.unparse(e.parsed(body, **parts))}", **functions)
        return self.flatMap(chain, f) if is_flat else self.map(chain, f)

    def cache(self, chain: Chain, *_settings: str, **_named: str) -> Chain:
        return chain

    persist = repartition = coalesce = partitionBy = cache

    def mapValues(self, chain: Chain, f: str) -> Chain:
        return self._on_pairs(chain, "(key, f(value))", f=f)

    def flatMapValues(self, chain: Chain, f: str) -> Chain:
        return self._on_pairs(chain, "[(key, item) for item in f(value)]", is_flat=True, f=f)

    def keyBy(self, chain: Chain, f: str) -> Chain:
        return self.map(chain, spelled("lambda record: (f(record), record)", f=f))

    def keys(self, chain: Chain) -> Chain:
        return self._on_pairs(chain, "key")

    def values(self, chain: Chain) -> Chain:
        return self._on_pairs(chain, "value")

    def groupBy(self, chain: Chain, f: str, numPartitions: str = "") -> Chain:
        return self.groupByKey(self.keyBy(chain, f))

    def distinct(self, chain: Chain, numPartitions: str = "") -> Chain:
        pairs = self.map(chain, "lambda record: (record, 1)")
        return self.keys(self.reduceByKey(pairs, "max"))

    def combineByKey(
        self,
        chain: Chain,
        createCombiner: str,
        mergeValue: str,
        mergeCombiners: str,
        numPartitions: str = "",
    ) -> Chain:
        """Each value makes a state of its own, as it does in a partition of one record."""
        return self.reduceByKey(self.mapValues(chain, createCombiner), mergeCombiners)

    def aggregateByKey(
        self, chain: Chain, zeroValue: str, seqFunc: str, combFunc: str, numPartitions: str = ""
    ) -> Chain:
        create = spelled("lambda value: f(zero, value)", f=seqFunc, zero=zeroValue)
        return self.combineByKey(chain, create, seqFunc, combFunc)

    def foldByKey(self, chain: Chain, zeroValue: str, func: str, numPartitions: str = "") -> Chain:
        return self.aggregateByKey(chain, zeroValue, func, func)

    def _paired(self, chain: Chain, other: str, left: str = "", right: str = "") -> Chain:
        loops = f"for left in value[0]{left} for right in value[1]{right}"
        return self._on_pairs(
            self.cogroup(chain, other), f"[(key, (left, right)) {loops}]", is_flat=True
        )

    def join(self, chain: Chain, other: str, numPartitions: str = "") -> Chain:
        return self._paired(chain, other)

    def leftOuterJoin(self, chain: Chain, other: str, numPartitions: str = "") -> Chain:
        return self._paired(chain, other, right=" or [None]")

    def rightOuterJoin(self, chain: Chain, other: str, numPartitions: str = "") -> Chain:
        return self._paired(chain, other, left=" or [None]")

    def fullOuterJoin(self, chain: Chain, other: str, numPartitions: str = "") -> Chain:
        return self._paired(chain, other, " or [None]", " or [None]")

    def subtractByKey(self, chain: Chain, other: str, numPartitions: str = "") -> Chain:
        unmatched = "[(key, left) for left in value[0] if not value[1]]"
        return self._on_pairs(self.cogroup(chain, other), unmatched, is_flat=True)

    def _as_keys(self, chain: Chain, other: str) -> tuple[Chain, str]:
        sides = chain, Chain(other, link=self.link)
        ours, theirs = (self.map(side, "lambda record: (record, None)") for side in sides)
        return ours, str(theirs)

    def subtract(self, chain: Chain, other: str, numPartitions: str = "") -> Chain:
        return self.keys(self.subtractByKey(*self._as_keys(chain, other)))

    def intersection(self, chain: Chain, other: str) -> Chain:
        groups = self.cogroup(*self._as_keys(chain, other))
        return self._on_pairs(groups, "[key] if value[0] and value[1] else []", is_flat=True)
