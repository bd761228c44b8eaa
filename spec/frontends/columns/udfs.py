"""Python functions in queries."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar, Self

from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.errors import FlowlawError, function_name
from flowlaw.spec.frontends.columns import conversions, types
from flowlaw.spec.frontends.columns.column import Column, column_of
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.functions.casts import EXACT
from flowlaw.spec.relations import arrow_types
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call
from flowlaw.spec.relations.failures import OutOfModel, error, misuse, refuse


class PandasUDFType:
    SCALAR, GROUPED_MAP, GROUPED_AGG, SCALAR_ITER = 200, 201, 202, 204
    GROUPED_AGG_ITER = 217


class ArrowUDFType:
    SCALAR = 250


@contextmanager
def in_worker() -> Iterator[None]:
    try:
        yield
    except FlowlawError:
        raise
    except Exception as cause:
        message = f"An exception was thrown from the Python worker. {type(cause).__name__}: {cause}"
        raise error("PythonException", None, message) from cause


def _is_of(value: Any, kind: DataType) -> bool:
    """What becomes of a value of another type depends on Spark's version, and on Arrow."""
    if value is None:
        return True
    match kind.name:
        case "string":
            return isinstance(value, str) or type(value) is int
        case "decimal" if isinstance(value, Decimal) and value.is_finite():  # Arrow rounds to even
            return EXACT.remainder(value.copy_abs().scaleb(kind.scale, EXACT), 2) != Decimal("0.5")
        case "date":
            return not hasattr(value, "hour")
        case "array":
            return isinstance(value, list | tuple) and all(_is_of(v, kind.element) for v in value)
        case "map":
            pairs = value.items() if isinstance(value, dict) else ()
            return all(all(map(_is_of, pair, kind.parts)) for pair in pairs)
        case "struct":
            given = map(value.get, kind.names) if isinstance(value, dict) else value
            return isinstance(value, dict | list | tuple) and all(map(_is_of, given, kind.parts))
    return type(value).__module__ != "numpy"


def result_of(value: Any, kind: DataType) -> Any:
    try:
        if _is_of(value, kind):
            return conversions.from_python(value, kind)
    except (TypeError, ValueError):
        pass
    raise OutOfModel(f"a UDF that is declared to give {kind} and gives {value!r}")


@dataclass(frozen=True)
class RowByRow:
    function: Callable[..., Any]
    type: DataType
    keywords: tuple[str, ...] = ()  # the names of the last arguments
    uses_arrow: bool | None = None  # which decides what becomes of a result of another type
    is_deterministic: bool = True
    takes_group: ClassVar[bool] = False

    def run(self, call: Call, values: Sequence[Any]) -> Any:
        given = [conversions.to_python(v, a.type) for v, a in zip(values, call.args, strict=True)]
        cut = len(given) - len(self.keywords)
        named = dict(zip(self.keywords, given[cut:], strict=True))
        with in_worker():
            result = self.function(*given[:cut], **named)
        return result_of(result, self.type)


@dataclass(frozen=True)
class ByArrays(RowByRow):
    """Spark may cut batches anywhere, so each row is given as a batch of its own."""

    def run(self, call: Call, values: Sequence[Any]) -> Any:
        arrow, cut = arrow_types.library("a UDF of arrays"), len(values) - len(self.keywords)
        kinds = [arrow_types.arrow_type(arg.type) for arg in call.args]

        def results(size: int) -> list[Any]:
            given = [arrow.array([v] * size, kind) for v, kind in zip(values, kinds, strict=True)]
            named = dict(zip(self.keywords, given[cut:], strict=True))
            with in_worker():
                found = self.function(*given[:cut], **named).cast(arrow_types.arrow_type(self.type))
            return [arrow_types.stored(value, self.type) for value in found.to_pylist()]

        if len(alone := results(1)) != 1 or results(2) != alone * 2:
            raise OutOfModel("a UDF whose result for a row depends on its batch")
        return alone[0]


class UserDefinedFunction:
    deterministic = True
    _uses_arrow: bool | None = None

    def __init__(
        self, func: Any, returnType: Any = "string", name: Any = None, evalType: int = 100
    ) -> None:
        if not callable(func):
            misuse("NOT_CALLABLE", f"Argument `func` should be a callable, got {func!r}.")
        functools.update_wrapper(self, func, updated=())
        self.func, self.evalType = func, evalType
        self._name, self._declared = name or function_name(func), returnType

    @property
    def returnType(self) -> Any:
        return types.as_theirs(types.as_ours(self._declared))

    def _shipped(self) -> Any:
        """Spark pickles the function when it is first applied, and later changes miss it."""
        if (session := RUNNING.get(None)) is None:
            return self.func
        shipped = session.contexts.setdefault(UserDefinedFunction, {})
        if self not in shipped:
            shipped[self] = session.backend.snapshot(self.func)
        return shipped[self]

    def asNondeterministic(self) -> Self:
        self.deterministic = False
        return self

    def __call__(self, *args: Any, **named: Any) -> Column:
        kind, make = types.as_schema(self._declared), RowByRow
        if self.evalType == ArrowUDFType.SCALAR:
            make = ByArrays
        elif self.evalType not in (100, 101):
            from flowlaw.spec.frontends.columns.pandas_tables import RUNNERS

            make = RUNNERS.get(self.evalType) or refuse(f"a UDF of the kind of {self._name}")
        given = tuple(map(column_of, (*args, *named.values())))
        detail = make(self._shipped(), kind, tuple(named), self._uses_arrow, self.deterministic)
        return Column(s.Udf(self._name, given, kind, detail))


def udf(f: Any = None, returnType: Any = dt.STRING, *, useArrow: Any = None) -> Any:
    if not callable(f):
        return functools.partial(udf, returnType=returnType if f is None else f, useArrow=useArrow)
    hints = getattr(f, "__annotations__", {}).values()
    if useArrow is None and any(re.search(r"\b(pa|pyarrow)\.", str(hint)) for hint in hints):
        if (
            "return" not in f.__annotations__
            or not all(re.search(r"\.Array\W*$", str(h)) for h in hints)
            or "Iter" in str(hints)
        ):
            refuse("a UDF of Arrow's arrays that does not give one array for each batch")
        return UserDefinedFunction(f, returnType, evalType=ArrowUDFType.SCALAR)
    takes_series = useArrow is None and any(re.search(r"\bSeries\b", str(hint)) for hint in hints)
    made = pandas_udf(f, returnType) if takes_series else UserDefinedFunction(f, returnType)
    made._uses_arrow = useArrow
    return made


def pandas_udf(f: Any = None, returnType: Any = None, functionType: Any = None) -> Any:
    if not callable(f):
        kind, form = (returnType, functionType) if f is None else (f, functionType or returnType)
        return functools.partial(pandas_udf, returnType=kind, functionType=form)
    if functionType is None:
        signature = inspect.signature(f)
        result = str(signature.return_annotation)
        is_table = any(word in result for word in ("Series", "DataFrame", "_empty"))
        functionType = PandasUDFType.SCALAR if is_table else PandasUDFType.GROUPED_AGG
        if "Iter" in str(signature):
            functionType = PandasUDFType.SCALAR_ITER if is_table else PandasUDFType.GROUPED_AGG_ITER
    return UserDefinedFunction(f, returnType, evalType=functionType)
