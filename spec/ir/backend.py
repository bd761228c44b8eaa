"""What a stand-in dataset needs from whoever runs its plan."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from flowlaw.spec.errors import Location, Refused, caller_location
from flowlaw.spec.ir.plan import Action, Plan, Step


class Group:
    """The values of one key: a bag that can be counted and read, but not indexed."""

    def __init__(self, data: Iterable[Any] = ()) -> None:
        self.data = list(data)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.data)

    def __len__(self) -> int:
        return len(self.data)

    def __repr__(self) -> str:
        return "<group of values>"


class Backend(ABC):
    has_sql_session = False
    rounds_as_engine = False  # it wants the engine's own order of operations, and not the plainest

    lifter: Any = None  # what runs the program, unless Python itself does

    @abstractmethod
    def perform(self, action: Action) -> Any:
        """Run an action and return its result."""

    @abstractmethod
    def snapshot(self, value: Any, *, certain: bool = True) -> Any:
        """Return a copy of `value` as workers would receive it now.

        Where not `certain`, some layouts make the engine take the copy later.
        """

    def read(self, path: str, partitions: int | None, step: Step) -> Plan:
        """Return the lines of a text file."""
        raise Refused("the program reads a file")

    def files_of(self, pattern: str) -> list[str]:
        """Return the files that a path, folder or glob names."""
        raise Refused("the program reads a file")

    def read_text(self, path: str, step: Step) -> str:
        """Return the whole of one text file."""
        raise Refused("the program reads a file")

    def query(self, relation: Any) -> list[tuple[Any, ...]]:
        """Return the rows of a relation, in the values of `spec.relations.datatypes`."""
        raise Refused("the program asks for the rows of a DataFrame")

    def rows_of(self, frame: Any) -> list[tuple[Any, ...]]:
        """Return the rows of a DataFrame that the program itself asks for."""
        return self.query(frame.exposed.relation)

    def listed(self, frame: Any, rows: Callable[[], list[Any]]) -> Any:
        """Return what `collect` gives, which is the list that `rows` makes."""
        return rows()

    def in_pandas(self, frame: Any, table: Callable[[], Any]) -> Any:
        """Return what `toPandas` gives, which is what `table` makes."""
        return table()

    def literal(self, value: Any) -> Any:
        """Return what takes the place of `value`, of which the program is making a literal."""
        return value

    def plan_of(self, frame: Any) -> Plan | None:
        """Return the RDD of a DataFrame, if this backend has one without computing its rows."""
        return None

    def frame_of(self, rdd: Any, schema: Any) -> Any:
        """Return the frame of an RDD, if this backend has one without computing its records."""
        return None

    def range_of(self, numbers: range) -> Any:
        """Return the frame that stands for a range, if this backend does not list its rows."""
        return None

    def partition_count(self, plan: Plan) -> int | None:
        """Return the number of partitions, or None if this backend stands for many layouts."""
        return None

    def has_run(self, cached: Plan) -> bool:
        """Return whether an action has filled the cache `cached`, or run it if a shuffle."""
        return False

    def keep(self, cached: Plan, is_kept: bool) -> None:  # noqa: B027
        """Empty a cache and stop filling it, or start again. Only side effects can tell."""

    def keep_rows(self, relation: Any, is_kept: bool) -> None:  # noqa: B027
        """Keep the rows of a DataFrame once they are computed, or stop doing so."""

    def locate(self) -> Location | None:
        return caller_location()

    def real(self, number: int) -> Any:
        """Return `number` as a float, in the arithmetic that this backend runs in."""
        return float(number)

    def iterate(
        self, step: Callable[[Any], Any], condition: Callable[[Any], Any] | None, n: int, data: Any
    ) -> Any:
        """Run a loop that the program declared as one."""
        return repeat(step, condition, n, data)


def repeat(
    step: Callable[[Any], Any], condition: Callable[[Any], Any] | None, n: int, data: Any
) -> Any:
    """Apply `step` at most `n` times, while `condition` holds."""
    for _ in range(n):
        if condition is not None and not condition(data):
            break
        data = step(data)
    return data
