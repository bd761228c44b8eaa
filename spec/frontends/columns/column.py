"""The stand-in for `Column`."""

import enum
import functools
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import FunctionType
from typing import Any, ClassVar, NoReturn

from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.frontends.columns import conversions, texts, types
from flowlaw.spec.frontends.columns.arguments import is_numpy_number, require
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Direction
from flowlaw.spec.relations.failures import misuse, refuse, reject

_PART = re.compile(r"`((?:[^`]|``)*)`|([^.`]+)")


class Namesake(type):
    """Libraries tell PySpark's objects from those of pandas by how their class prints."""

    _home: str

    def __repr__(cls) -> str:
        return f"<class 'pyspark.sql.{cls._home}.{cls.__name__}'>"


class StandIn(metaclass=Namesake):
    """It passes for an instance of the class of its name in PySpark, if that is imported."""

    _home: ClassVar[str]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        members = getattr(sys.modules.get(f"pyspark.sql.{self._home}"), "__dict__", {})
        found: type = members.get(type(self).__name__, type(self))
        return found

    def __reduce_ex__(self, _protocol: Any) -> tuple[Any, ...]:
        return object.__new__, (type(self),), vars(self)

    def _added(self, name: str) -> Any:
        """Return the method, if any, that the user's code has put on PySpark's class."""
        found = vars(self.__class__).get(name)
        if isinstance(found, FunctionType) and not found.__module__.startswith("pyspark."):
            return found.__get__(self)
        return None


@functools.lru_cache(maxsize=4096)
def name_of(text: str) -> s.Name | s.Star:
    found = [*_PART.finditer(text)]
    if ".".join(part[0] for part in found) != text:
        reject("INVALID_ATTRIBUTE_NAME_SYNTAX", f"Syntax error in the attribute name: {text}")
    parts = tuple(part[2] or part[1].replace("``", "`") for part in found) or ("",)
    return s.Star(parts[:-1]) if found and found[-1][2] == "*" else s.Name(parts)


def _field(text: str) -> s.Name | s.Star:
    """Unlike the name of a column, this one is parsed as SQL."""
    require(text, str, "fieldName")
    if re.search(r"[^\w.]", re.sub("`[^`]*`", "", text), re.ASCII):
        refuse(f"the field {text} without backticks")
    return name_of(text)


def _require_ours(value: Any) -> None:
    if type(value).__name__ == "Column":
        refuse("a Column that was made by a running Spark")


def value_of(value: Any) -> s.Syntax:
    """Return a column's expression. Anything else, a string too, is a literal."""
    if hasattr(type(value), "flowlaw_value"):  # a proof's stand-in for any argument
        return value.flowlaw_value()  # type: ignore[no-any-return]
    if isinstance(value, Column):
        return value._syntax
    if (session := RUNNING.get(None)) is not None:
        value = session.backend.literal(value)
    if hasattr(type(value), "flowlaw_literal"):  # a proof's stand-in for what the driver has read
        return s.Value(value.flowlaw_literal())
    _require_ours(value)
    if isinstance(value, list) or (type(value).__name__ == "ndarray" and value.ndim == 1):
        return s.Apply("array", tuple(map(value_of, value)))
    return s.Value(conversions.literal_of(value.value if isinstance(value, enum.Enum) else value))


def operand_of(value: Any) -> s.Syntax:
    """Only `lit` makes an array of a list. The JVM makes no literal of one."""
    if type(value) is list:
        message = f"The feature is not supported: Literal for {value!r:.60}. Use `lit`"
        misuse("UNSUPPORTED_FEATURE.LITERAL_TYPE", message, "SparkRuntimeException")
    return value_of(value.item() if is_numpy_number(value) else value)


def column_of(value: Any) -> s.Syntax:
    """Return the expression of a column, or of its name."""
    if hasattr(type(value), "flowlaw_name"):
        return value.flowlaw_name()  # type: ignore[no-any-return]
    if isinstance(value, Column):
        return value._syntax
    if not isinstance(value, str):
        _require_ours(value)
        message = f"Argument `col` should be a Column or str, got {type(value).__name__}."
        misuse("NOT_COLUMN_OR_STR", message)
    return name_of(value)


def required(value: Any, parameter: str) -> s.Syntax:
    if not isinstance(value, Column):
        _require_ours(value)
        message = f"Argument `{parameter}` should be a Column, got {type(value).__name__}."
        misuse("NOT_COLUMN", message)
    return value._syntax


def require_no_column(*values: Any) -> None:
    """Where the JVM takes a plain value, Py4J tries to make a list of a Column."""
    for value in values:
        if isinstance(value, Column):
            iter(value)


def spread(given: Sequence[Any], kinds: Any = list | tuple) -> Sequence[Any]:
    """Many methods take several arguments, or one list."""
    is_list = len(given) == 1 and isinstance(given[0], kinds)
    return list(given[0]) if is_list else given


def columns_of(given: Sequence[Any], kinds: Any = list | tuple) -> tuple[s.Syntax, ...]:
    return tuple(map(column_of, spread(given, kinds)))


def applied(name: str, *args: Any) -> "Column":
    return Column(s.Apply(name, tuple(map(value_of, args))))


def parsed(text: str) -> s.Syntax:
    from flowlaw.spec.sql.expressions import parsed_expression

    return parsed_expression(text)


def _operator(name: str, is_reflected: bool = False) -> Callable[..., "Column"]:
    def method(self: "Column", other: Any) -> "Column":
        args = self._syntax, operand_of(other)
        return Column(s.Apply(name, args[::-1] if is_reflected else args))

    return method


def _matching(name: str) -> Callable[..., "Column"]:
    def method(self: "Column", other: Any) -> "Column":
        if name.endswith("like"):
            require_no_column(other)
        if type(other) is not Column and not (other is None and name.endswith("like")):
            require(other, str, "other")
        return applied(name, self, other)

    return method


def _target(kind: Any) -> DataType:
    """A cast takes the text of a type, and not a list of columns."""
    if (found := types.as_ours(kind)).name == "struct" and isinstance(kind, str):
        types.as_ours(f"array<{kind}>")
    return found


def _unary(name: str) -> Callable[..., "Column"]:
    return lambda self: applied(name, self)


def _ordering(is_descending: bool, has_nulls_first: bool) -> Callable[..., "Column"]:
    def method(self: "Column") -> "Column":
        if isinstance(self._syntax, s.Ordering):
            refuse("a column with two sort orders")
        return Column(s.Ordering(self._syntax, Direction(is_descending, has_nulls_first)))

    return method


class Column(StandIn):
    _home = "column"

    def __init__(self, syntax: s.Syntax) -> None:
        self._syntax = syntax

    __add__ = __radd__ = _operator("+")
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__ = __rmul__ = _operator("*")
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __and__ = __rand__ = _operator("and")
    __or__ = __ror__ = _operator("or")
    __eq__, __ne__ = _operator("="), _operator("!=")  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))
    __neg__, __invert__ = _unary("negative"), _unary("not")
    eqNullSafe, bitwiseAND, bitwiseOR, bitwiseXOR = map(_operator, ("<=>", "&", "|", "^"))
    contains, startswith, endswith = (
        _operator("contains"),
        _matching("startswith"),
        _matching("endswith"),
    )
    like, ilike, rlike = map(_matching, ("like", "ilike", "rlike"))
    isNull, isNotNull, isNaN = map(_unary, ("isnull", "isnotnull", "isnan"))
    asc = asc_nulls_first = _ordering(False, True)
    desc = desc_nulls_last = _ordering(True, False)
    asc_nulls_last, desc_nulls_first = _ordering(False, False), _ordering(True, True)

    def __bool__(self) -> NoReturn:
        message = "Cannot convert column into bool: please use '&' for 'and', '|' for 'or', '~' for"
        message += " 'not' when building DataFrame boolean expressions."
        misuse("CANNOT_CONVERT_COLUMN_INTO_BOOL", message, "PySparkValueError")

    def __contains__(self, _item: object) -> NoReturn:
        message = "Cannot apply 'in' operator against a column: please use 'contains'"
        misuse("CANNOT_APPLY_IN_FOR_COLUMN", message, "PySparkValueError")

    def __iter__(self) -> NoReturn:
        misuse("NOT_ITERABLE", "Column is not iterable.")

    def __repr__(self) -> str:
        return f"Column<'{texts.text(self._syntax)}'>"

    def __getattr__(self, name: str) -> Any:
        if name == "_jc":
            refuse("the Java object of a Column")
        if name.startswith("__") or name in ("_syntax", "shared_with_tasks"):
            raise AttributeError(name)
        return self._added(name) or self[name]

    def __getitem__(self, key: Any) -> "Column":
        if not isinstance(key, slice):
            return Column(s.Apply("[]", (self._syntax, operand_of(key))))
        if key.step is not None:
            misuse("SLICE_WITH_STEP", "Slice with step is not supported.", "PySparkValueError")
        return self.substr(key.start, key.stop)

    def getItem(self, key: Any) -> "Column":
        return self[key]

    def getField(self, name: Any) -> "Column":
        return self[name]

    def withField(self, fieldName: str, col: Any) -> "Column":
        args = (self._syntax, _field(fieldName), required(col, "col"))
        return Column(s.Apply("with_field", args))

    def dropFields(self, *fieldNames: str) -> "Column":
        if not fieldNames:
            reject("_LEGACY_ERROR_TEMP_1215", "`dropFields` takes the name of a field")
        syntax = self._syntax
        for name in fieldNames:
            syntax = s.Apply("drop_field", (syntax, _field(name)))
        return Column(syntax)

    def substr(self, startPos: Any, length: Any) -> "Column":
        if type(startPos) is not type(length):
            misuse("NOT_SAME_TYPE", "`startPos` and `length` should be the same type")
        if type(startPos) is not Column:
            require(startPos, int, "startPos")
        return applied("substr", self, startPos, length)

    def isin(self, *cols: Any) -> "Column":
        is_list = len(cols) == 1 and isinstance(cols[0], list | set)
        options: Iterable[Any] = cols[0] if is_list else cols
        for option in options:
            if hasattr(type(option), "flowlaw_options"):  # a proof's stand-in for a whole list
                frame = option.flowlaw_options()
                query = s.Query(lambda _, frame=frame: frame, "=", (self._syntax,))  # type: ignore[misc]
                # With ANSI mode off, a null is unknown to be even in an empty list.
                return Column(s.Apply("or", (query, s.Apply("in", (self._syntax,)))))
        if any(hasattr(type(option), "sparkSession") for option in options):
            if cols[1:] or is_list:
                misuse("NOT_EXPECTED_TYPE", "`isin` takes one DataFrame, or values")
            own = self._syntax
            is_row = isinstance(own, s.Apply) and own.name == "struct"
            values = own.args if isinstance(own, s.Apply) and is_row else (own,)
            return Column(s.Query(lambda _: cols[0]._frame, "=", values))
        return Column(s.Apply("in", tuple(map(operand_of, (self, *options)))))

    def between(self, lowerBound: Any, upperBound: Any) -> "Column":
        return applied("and", self >= lowerBound, self <= upperBound)

    def alias(self, *alias: str, metadata: Mapping[str, Any] | None = None) -> "Column":
        require(alias, Sequence[str], "alias")
        require(metadata, Mapping[str, Any] | None, "metadata")
        return Column(s.Alias(self._syntax, alias, metadata))

    name = alias

    def cast(self, dataType: Any) -> "Column":
        return Column(s.Cast(self._syntax, _target(dataType)))

    astype = cast

    def try_cast(self, dataType: Any) -> "Column":
        return Column(s.Cast(self._syntax, _target(dataType), is_trying=True))

    def _continued(self, method: str, *more: s.Syntax) -> "Column":
        own = self._syntax
        if not isinstance(own, s.Apply) or own.name != "when" or len(own.args) % 2:
            message = f"{method}() can only be applied on a Column that when() left open"
            misuse("_LEGACY_ERROR_TEMP", message, "IllegalArgumentException")
        return Column(s.Apply("when", (*own.args, *more)))

    def when(self, condition: Any, value: Any) -> "Column":
        return self._continued("when", required(condition, "condition"), operand_of(value))

    def otherwise(self, value: Any) -> "Column":
        return self._continued("otherwise", operand_of(value))

    def over(self, window: Any) -> "Column":
        if not hasattr(type(window), "_around"):
            if type(window).__name__ == "WindowSpec":
                refuse("a window that was made by a running Spark")
            misuse("NOT_WINDOWSPEC", "Argument `window` should be a WindowSpec.")
        return Column(window._around(self._syntax))

    def transform(self, f: Callable[["Column"], "Column"]) -> "Column":
        return f(self)

    def outer(self) -> "Column":
        return Column(s.Apply("outer", (self._syntax,)))
