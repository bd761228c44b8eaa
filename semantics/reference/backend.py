"""The concrete route: calls the user's program, and runs its actions under one layout."""

import errno
import functools
import gzip
import heapq
import itertools
import math
import operator
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TextIO

from flowlaw.semantics import sandbox
from flowlaw.semantics.algebra import primitives
from flowlaw.semantics.outcomes.comparison import Raised, Rows, normalise, outcome_of
from flowlaw.semantics.placement import shipping
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.evaluator import Evaluator, Task, occupied
from flowlaw.semantics.reference.steps import blame
from flowlaw.semantics.relations.choices import Choices
from flowlaw.semantics.relations.queries import Queries
from flowlaw.semantics.relations.results import sheet
from flowlaw.spec.analysis.frames import Frame, frame_of
from flowlaw.spec.errors import Fault, FlowlawError, Refused
from flowlaw.spec.frontends.dask.graph import computed_together
from flowlaw.spec.frontends.dataset import Dataset, Session
from flowlaw.spec.frontends.frames.store import with_effect
from flowlaw.spec.frontends.spark.modules import task_error
from flowlaw.spec.frontends.spark.sharing import run_tasks
from flowlaw.spec.inputs import files
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.tables import stored
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Backend
from flowlaw.spec.ir.dialect import SPARK, Dialect
from flowlaw.spec.ir.plan import Plan
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.output import drafted
from flowlaw.spec.relations.failures import IN_CHECK
from flowlaw.spec.relations.nodes import Relation, Scan
from flowlaw.spec.relations.settings import FrameOptions

Plans = dict[Job, plan.Action]


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except FlowlawError as error:
        raise Refused(error.message) from None


class FileReader(Backend):
    """A backend that reads the real files."""

    def read(self, path: str, partitions: int | None, step: plan.Step) -> Plan:
        with _refusing():
            return plan.Records(files.read_lines(path), partitions, step=step)

    def files_of(self, pattern: str) -> list[str]:
        with _refusing():
            return list(map(str, files.matching_files(pattern)))

    def read_text(self, path: str, step: plan.Step) -> str:
        with _refusing():
            return files.read_bytes(Path(path)).decode("utf-8", "replace")


class Reference(FileReader):
    def __init__(self, layout: Layout, dialect: Dialect = SPARK, writes: bool = False) -> None:
        self.writes = writes  # a run writes the files that it saves; a check only notes them
        self.may_print = True  # a pure job cannot, so its tasks leave `sys.stdout` alone
        self.changes_files = False  # other than by saving, as the sandbox saw
        self.evaluator = Evaluator(layout, dialect)
        self.saved: dict[str, Rows] = {}
        self.actions: list[plan.Action] = []
        self.results: list[Any] = []  # of the actions, to explain a difference with
        self.zeros: dict[plan.Action, Any] = {}  # as they were before the driver merged into them
        self._wraps_errors, self._copies_collect = (
            dialect.wraps_task_errors,
            dialect.collects_by_copying,
        )
        self._pickles, self._keeps_order = dialect.pickles_records, dialect.keeps_order
        self.frame_options = FrameOptions()
        self.frames: list[Frame] = []  # those that became outcomes
        self.fetched: list[Frame] = []  # those whose rows the driver asked for
        self.choices: Choices | None = None  # in place of those that the layout makes
        self._runner = Queries(self._table_rows, self._choices)
        self.queries, self.failures, self.steps = (
            self._runner.asked,
            self._runner.failures,
            self._runner.steps,
        )
        self._collected: dict[int, tuple[list[Any], Rows]] = {}

    def snapshot(self, value: Any, *, certain: bool = True) -> Any:
        return shipping.snapshot(value)

    def query(self, relation: Relation) -> list[tuple[Any, ...]]:
        return self._runner.rows(relation)

    def rows_of(self, frame: Frame) -> list[tuple[Any, ...]]:
        self.fetched += [frame] * IN_CHECK.get()
        return super().rows_of(frame)

    def keep_rows(self, relation: Relation, is_kept: bool) -> None:
        """A check keeps none, since it has few rows, and Spark may compute a lost block again."""
        if not is_kept:
            self._runner.cached.pop(relation, None)
        elif not IN_CHECK.get():
            self._runner.cached.setdefault(relation, None)

    def listed(self, frame: Frame, rows: Callable[[], list[Any]]) -> list[Any]:
        """As of an RDD, a list that is returned as it came has an order only if it was sorted."""
        found = rows()
        if frame.relation.sort is None and len(found) > 1:
            self._collected[id(found)] = found, Rows(list(found))
        return found

    def table_of(self, frame: Frame) -> Rows:
        self.frames.append(frame)
        options, rows = self.frame_options, self.query(frame.exposed.relation)
        return sheet(frame, rows, options.checks_schema, options.checks_order)

    @property
    def made_choices(self) -> bool:
        """Whether another layout could give another outcome."""
        return bool(self.actions) or self._runner.made_choices or not self.queries

    def _table_rows(self, scan: Scan) -> list[tuple[Any, ...]]:
        records = [record for part in self.evaluator.layout[scan.index] for record in part]
        is_plain = not any(kind.is_nested or kind.is_decimal for kind in scan.schema.parts)
        return records if is_plain else [stored(record, scan.schema) for record in records]

    def _choices(self) -> Choices:
        layout = self.evaluator.layout
        return self.choices or Choices(
            layout.schedule, max(map(len, layout), default=1 + layout.schedule % 4)
        )

    def partition_count(self, plan: Plan) -> int:
        return len(self.evaluator.tasks(plan))

    def has_run(self, cached: Plan) -> bool:
        return self.evaluator.has_run(cached)

    def keep(self, cached: Plan, is_kept: bool) -> None:
        if is_kept:
            self.evaluator.released.discard(cached)
        else:
            self.evaluator.released.add(cached)
            self.evaluator.filled.get(cached, {}).clear()

    def read(self, path: str, partitions: int | None, step: plan.Step) -> Plan:
        if path in self.saved:
            return plan.Records(list(self.saved[path].records), partitions, step=step)
        return super().read(path, partitions, step)

    def perform(self, action: plan.Action) -> Any:
        self.actions.append(action)
        result = self._perform(action)
        self.results.append(self.as_rows(result) or shipping.copy_record(result))
        return result

    def _perform(self, action: plan.Action) -> Any:
        source = action.source
        match action:
            case plan.CountPartitions():
                return self.partition_count(source)
            case plan.Probe(_, partitions):
                if (partitions or self.partition_count(source)) > 1:
                    self._each(action, _length)
                return None
            case plan.Count():
                return sum(self._each(action, _length))
            case plan.Collect():
                rows = self._rows(action)
                result = list(rows.records)
                self._collected[id(result)] = result, rows
                return result
            case plan.Save(_, path, codec):
                rows = self._rows(action)
                lines = [x.decode() if isinstance(x, bytes) else str(x) for x in rows.records]
                if self.writes:
                    write_folder(files.local_path(path), lines, codec)
                else:
                    self.saved[path] = Rows(lines, rows.runs)
                return None
            case plan.Take(_, count):
                with self._in_tasks(action):
                    return self._take(source, count) if count > 0 else []
            case plan.Top(_, count, key, largest):
                best = functools.partial(heapq.nlargest if largest else heapq.nsmallest, count)
                tops = self._each(action, lambda records, key: best(records, key=key), key)
                return functools.reduce(lambda a, b: best(a + b, key=key), tops, [])
            case plan.Reduce(_, f, depth):
                partials = primitives.flatmap(list, self._each(action, _reduce_if_any, f))
                return self._merge(action, f, partials, depth)
            case plan.Fold(_, zero, add, merge, depth):
                self.zeros[action] = shipping.copy_record(zero)
                partials = self._each(action, _fold, (zero, add))
                start = [zero] if depth is None or not partials else []
                return self._merge(action, merge, start + partials, depth)
        raise Fault(f"The reference cannot perform {action!r}.")

    def _take(self, source: Plan, count: int) -> list[Any]:
        """Spark reads one partition, and then guesses how many more it needs."""
        tasks, scanned = self.evaluator.run_stages(source), 0
        found: list[Any] = []

        def leading(task: Task, most: int) -> list[Any]:
            return list(self.evaluator.leaving(itertools.islice(task(), most)))

        while len(found) < count and scanned < len(tasks):
            guess = int(1.5 * count * scanned / len(found)) - scanned if found else 4 * scanned
            width = max(min(guess, 4 * scanned), 1) if self._wraps_errors else 1
            places = range(scanned, min(scanned + width, len(tasks)))
            reads = [functools.partial(leading, tasks[i], count - len(found)) for i in places]
            found += itertools.chain.from_iterable(run_tasks(reads))
            scanned += width
        return found[:count]

    def save_files(self, name: str, lines: list[str], contents: dict[str, bytes]) -> None:
        """Save the collected `lines` as the output `name`, whose files have these contents."""
        if self.writes:
            write_files(contents)
        else:
            self.saved[name] = self.as_rows(lines) or Rows(lines)

    def _task_output(self) -> TextIO:
        """What a Spark worker prints is not the driver's output. Beam and Dask run in place."""
        return sys.stdout if self.writes and not self._wraps_errors else sys.stderr

    @contextmanager
    def _in_tasks(self, action: plan.Action) -> Iterator[None]:
        try:
            with redirect_stdout(self._task_output()) if self.may_print else nullcontext():
                yield
        except Exception as error:
            blame(error, action)
            if not self._wraps_errors or isinstance(error, MemoryError):
                raise
            raise task_error(self)(f"a task raised {type(error).__name__}: {error}") from error

    def _each(self, action: plan.Action, job: Callable[..., Any], *shipped: Any) -> list[Any]:
        fresh = shipping.per_task(shipped)

        def run(task: Task) -> Any:
            result = job(task(), *fresh())
            return shipping.sent([result])[0] if self._pickles and shipped else result

        with self._in_tasks(action):
            tasks = self.evaluator.run_stages(action.source)
            # Only a fold makes something of an empty partition: its zero.
            numbered = enumerate(tasks) if isinstance(action, plan.Fold) else occupied(tasks)
            return run_tasks(functools.partial(run, task) for _, task in numbered)

    def _merge(self, action: plan.Action, f: Any, partials: list[Any], depth: int | None) -> Any:
        count: float = len(partials)
        fan_in = max(math.ceil(count ** (1 / depth)), 2) if depth else math.inf
        while count > fan_in + count / fan_in:
            count /= fan_in
            fresh, width = shipping.per_task(f), int(count)
            with self._in_tasks(action):
                partials = [primitives.reduce(fresh(), partials[i::width]) for i in range(width)]
        try:
            return primitives.reduce(f, partials)
        except Exception as error:
            blame(error, action)
            raise

    def _rows(self, action: plan.Action) -> Rows:
        evaluator = self.evaluator

        def tagged(records: Iterable[Any]) -> list[tuple[int, Any]]:
            return [(evaluator.run_of_ties, x) for x in evaluator.leaving(records)]

        parts = self._each(action, tagged)
        pairs = primitives.flatmap(
            list, parts if self._keeps_order else list(evaluator.in_any_order(parts))
        )
        records = [record for _, record in pairs]
        sort, by_partition = action.source.order
        if sort is None or (by_partition and sort in evaluator.tied_sorts):
            return Rows(records)
        if by_partition:
            return Rows(records, (1,) * len(records))
        runs = itertools.groupby(pairs, key=lambda pair: pair[0])
        return Rows(records, tuple(_length(run) for _, run in runs))

    def is_ordered(self, action: plan.Action) -> bool:
        return isinstance(action, plan.Top) or action.source.order.sort is not None

    def as_rows(self, value: Any) -> Rows | None:
        """Return the rows of a dataset, or of a list that is still as `collect` returned it."""
        if (frame := frame_of(value)) is not None:
            return self.table_of(frame)
        if isinstance(value, Dataset):
            value = value._collect()
        if type(value) is not list:
            return None
        # `list(bag)` is how Dask's users collect. It is a copy, so it is known only by its records.
        for key in reversed(self._collected) if self._copies_collect else [id(value)]:
            _, rows = self._collected.get(key, (None, None))
            if rows and len(value) == len(rows.records):
                if all(map(operator.is_, value, rows.records)):
                    return rows
        return None


def _length(records: Iterable[Any]) -> int:
    return sum(1 for _ in records)


def _reduce_if_any(records: Iterator[Any], f: Any) -> list[Any]:
    return [functools.reduce(f, records, first) for first in itertools.islice(records, 1)]


def _fold(records: Iterator[Any], shipped: tuple[Any, Any]) -> Any:
    zero, add = shipped
    return functools.reduce(add, records, zero)


def execute(job: Job, inputs: Sequence[Input], backend: Reference, stand_in: Any = None) -> Any:
    """Return the outcome of `job` in the backend's layout: its normalised result, or `Raised`.

    `stand_in` makes another function of the job's own, to run in its place.
    """
    layout = backend.evaluator.layout
    plain = {i: shipping.copy_record(layout[i][0][0]) for i, x in enumerate(inputs) if x.plain}
    session, backend.frame_options = Session(backend), job.frame_options

    def finished(result: Any, written: dict[str, Frame]) -> Any:
        backend.saved.update((name, backend.table_of(frame)) for name, frame in written.items())
        return normalise(result, backend.as_rows)

    def run_traced() -> Any:
        token = IN_CHECK.set(True)
        try:
            return finished(*job.shortcut)  # type: ignore[misc]
        finally:
            IN_CHECK.reset(token)

    def run() -> Any:
        with job.running(session):
            function = job.function if stand_in is None else stand_in(job.function)
            with suppress(Exception):  # the driver may hold what no task could be sent
                function = shipping.per_task(function)()
            result = function(*job.arguments(session, len(inputs), plain))
            computed_together(session, result)
            return finished(result, job.written(session))

    with nullcontext() if backend.writes or job.shortcut else sandbox.fresh_view() as view:
        outcome = outcome_of(run_traced if job.shortcut else run)
        backend.changes_files = view is not None and view.has_changes
    if isinstance(outcome, Raised) or not (saved := with_effect(backend.saved)):
        return outcome
    return saved if outcome is None else (outcome, saved)


def execute_pure(
    job: Job, count: int, backend: Reference, plans: Plans | None, stand_in: Any = None
) -> Any:
    """As `execute`, for a job of `count` RDDs that has no effects. Nothing around it is replaced.

    If it only builds a plan, without a look at its records or partitions, `plans` keeps that.
    """
    backend.may_print = False

    def run() -> Any:
        if plans and job in plans:
            return normalise(backend.perform(plans[job]), backend.as_rows)
        function = job.function if stand_in is None else stand_in(job.function)
        result = function(*job.arguments(Session(backend), count, {}))
        has_looked = backend.actions or backend.evaluator.size
        outcome = normalise(result, backend.as_rows)
        if plans is not None and isinstance(result, Dataset) and not has_looked:
            (plans[job],) = backend.actions
        return outcome

    return outcome_of(run)


def write_files(contents: dict[str, bytes]) -> list[Path]:
    paths = list(map(files.local_path, contents))
    for path, data in zip(paths, contents.values(), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        with drafted(path) as draft:
            draft.write_bytes(data)
    return paths


def write_folder(folder: Path, lines: list[str], codec: str | None) -> list[Path]:
    """Save as Spark does: a new folder with a part file in it."""
    if codec is not None and not codec.endswith("GzipCodec"):
        raise Refused(f"of the compression codecs, only gzip is modelled, and not {codec}")
    if folder.exists():
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(folder))
    data = "".join(f"{line}\n" for line in lines).encode()
    with drafted(folder) as draft:
        draft.mkdir(parents=True)
        part = draft / ("part-00000.gz" if codec else "part-00000")
        part.write_bytes(gzip.compress(data) if codec else data)
        (draft / "_SUCCESS").touch()
    return [folder / part.name]
