"""The backend on which a script is checked: it supplies the inputs, and records the outputs."""

import itertools
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

from flowlaw.semantics.outcomes.comparison import Raised, Rows
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference import traces
from flowlaw.semantics.reference.backend import Reference, write_files, write_folder
from flowlaw.semantics.relations.results import sheet
from flowlaw.semantics.scripts import timing, transcript, written
from flowlaw.semantics.scripts.files import ScriptFiles
from flowlaw.semantics.scripts.script import Script
from flowlaw.semantics.scripts.tables import ScriptTables
from flowlaw.semantics.scripts.values import Collections, Shown
from flowlaw.spec.analysis.frames import Frame, literal_frame
from flowlaw.spec.errors import Refused, caller_location
from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.frames.store import with_effect, with_originals
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.inputs import files
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Group
from flowlaw.spec.relations import datatypes
from flowlaw.spec.relations.nodes import Relation

PRINTED, SHOWN = "printed", "shown DataFrame"
WHAT_IS_SHOWN = "what `show` prints"
_LOG_LEVELS = {"debug", "info", "warning", "error", "exception", "critical"}
_SORTS = {"sorted", "sort", "most_common", "nlargest", "nsmallest", "sort_values"}


@dataclass(frozen=True)
class _Echoed(adapters.Adapter):
    """A last step that gives nothing is there for what it prints, as `foreach(print)` is."""

    is_flat: bool

    def __call__(self, record: Any) -> Any:
        recorder: Any = RUNNING.get().backend
        start = len(recorder.from_tasks)
        result = list(self.function(record)) if self.is_flat else self.function(record)
        gives_nothing = not result if self.is_flat else result is None
        if gives_nothing and len(recorder.from_tasks) > start:
            recorder.transcript.echo("".join(recorder.from_tasks[start:]))
            del recorder.from_tasks[start:]
        return result


class Recorder(Reference):
    """`deliver` rearranges each list of records whose order the engine leaves open."""

    def __init__(
        self,
        layout: Layout,
        script: Script,
        deliver: Callable[[list[Any]], list[Any]] | None = None,
    ) -> None:
        super().__init__(layout, script.dialect)
        self.script, self._deliver = script, deliver
        self.sorts = bool(_SORTS & script.names)
        self.files = ScriptFiles(script, layout)
        self.outputs: dict[str, Rows] = {}
        self.by_driver: list[str] = []  # the outputs that are files which the driver wrote
        self.laid_out: list[str] = []  # those that the engine saved, in an order left to the script
        self.transcript = transcript.Transcript(lambda: len(self.actions), script.timed_keys)
        self.from_tasks: list[str] = []
        self._tasks_stream = transcript.Stream(self.from_tasks.append).text
        self._saves: list[tuple[str, Rows, int]] = []
        self._known, self._groups = Collections(), Collections()
        self._saved_files: set[str] = set()
        self.evaluator.on_group = self._note_group
        self.tables: ScriptTables
        self.results_of_frames: dict[str, Frame] = {}  # what it wrote, or else what it showed
        self.shown: list[Frame] = []
        self._sheets: dict[str, Rows] = {}
        self._evaluates = True

    # Reading

    def read(self, path: str, partitions: int | None, step: plan.Step) -> plan.Plan:
        if path in self.saved:
            return super().read(path, None, step)
        parts = [self.files.source(name, step) for name in self.files_of(path)]
        parts = [part for part in parts if not isinstance(part, plan.Records) or part.records]
        return plan.united(parts, step)

    def files_of(self, pattern: str) -> list[str]:
        self.files.choose_inputs(paths := super().files_of(pattern))
        return paths

    def read_text(self, path: str, step: plan.Step) -> str:
        source: Any = self.files.source(path, step)
        if self.files.is_own(path):
            return super().read_text(path, step)
        is_input = isinstance(source, plan.Source)
        lines = self.evaluator.layout.records[source.index] if is_input else source.records
        return "".join(f"{line}\n" for line in lines)

    # Running

    def _perform(self, action: plan.Action) -> Any:
        last = action.source
        if type(action) in (plan.Count, plan.Collect) and type(last) in (plan.Map, plan.FlatMap):
            echoed = _Echoed(last.functions[0], isinstance(last, plan.FlatMap))
            with_echo = replace(last, function=echoed)  # type: ignore[call-arg]
            action = replace(action, source=with_echo)
        result = super()._perform(action)
        if isinstance(action, plan.Save):
            self._note_save(action.path, lambda: self._replace_folder(action))
        elif isinstance(action, plan.Collect):
            self._known.add(self.as_rows(result) or Rows(result))
        elif isinstance(action, plan.Top):
            ties = itertools.groupby(result, action.key)
            rows = self._delivered(Rows(result, tuple(len(list(run)) for _, run in ties)))
            self._known.add(rows)
            result = list(rows.records)
        elif isinstance(action, plan.Take) and not self.is_ordered(action):
            self._known.add(rows := self._delivered(Rows(result)))
            result = list(rows.records)
        self.sorts |= self.is_ordered(action)
        return result

    def _rows(self, action: plan.Action) -> Rows:
        rows = super()._rows(action)
        if not (isinstance(action, plan.Save) and self._is_laid_out(action.source)):
            return self._delivered(rows)
        self.laid_out.append(self.files.name_of(action.path))
        self.sorts |= any(isinstance(node, plan.Sort) for node in plan.in_turn(action.source))
        return rows

    def _is_laid_out(self, last: plan.Plan) -> bool:
        """Return whether only the driver and sorts decide the order, as with a header in front."""
        ends = (x for x in plan.in_turn(last) if not (x.keeps_order or isinstance(x, plan.Union)))
        is_sure = (
            isinstance(x, plan.Records | plan.Sort) and x not in self.evaluator.tied_sorts
            for x in ends
        )
        return self._keeps_order and last.order.sort is None and all(is_sure)

    def _delivered(self, rows: Rows) -> Rows:
        if self._deliver is None:
            return rows
        records = iter(rows.records)
        runs = (list(itertools.islice(records, n)) for n in rows.runs or [len(rows.records)])
        return Rows([record for run in runs for record in self._deliver(run)], rows.runs)

    def _note_group(self, group: Group) -> None:
        if self._deliver is not None:
            group.data = self._deliver(group.data)
        for known in (self._known, self._groups):
            known.add(Rows(list(group.data)))

    def _task_output(self) -> TextIO:
        return self._tasks_stream

    # DataFrames

    def query(self, relation: Relation) -> list[tuple[Any, ...]]:
        with redirect_stdout(self._tasks_stream):
            return super().query(relation)

    def rows_of(self, frame: Frame) -> list[tuple[Any, ...]]:
        from flowlaw.spec.frontends.columns.conversions import to_python

        self.transcript.has_rows = True
        rows = super().rows_of(frame)
        if len(rows) > 1:
            runs = sheet(frame, rows, False, True).runs
            rows = self._delivered(Rows(list(rows), runs)).records
            self._known.add(Rows([to_python(row, frame.schema) for row in rows], runs))
            for i in range(len(frame.names)):  # as a comprehension takes one column
                self._known.add(Rows([to_python(x[i], frame.schema.parts[i]) for x in rows], runs))
            self.sorts |= runs is not None
        return rows

    def range_of(self, numbers: range) -> Frame | None:
        return self.tables.range_of(numbers)

    def show(self, frame: Frame | None) -> None:
        if frame is None:
            self.transcript.leave_out("a schema or a plan", caller_location())
        else:
            self.shown.append(frame)

    @contextmanager
    def _with_tables(self, session: Session) -> Iterator[None]:
        """Written rows are computed at the end, while the script's modules are still in place."""
        catalog = SparkSession.of(session).catalog
        self.tables = ScriptTables(self.script, catalog, self.files)
        yield
        for name in sorted(self.tables.store.assumed_absent):
            self.transcript.leave_out(f"the case that {name} exists beforehand")
        for name in self.script.long_ranges:
            self.transcript.leave_out(f"the length of {name}, which stands for any of its rows")
        frames = self.tables.outputs
        if not (self.tables.store.has_written or self._saves):
            frames |= {f"{SHOWN} {i + 1}": frame for i, frame in enumerate(self.shown)}
            self.tables.store.unseen.add(("how much `show` prints", *self.tables.store.shows))
        elif self.shown:
            reports = [i for i in self.script.reports if i < len(self.shown)]
            frames |= {f"{SHOWN} {i + 1}": self.shown[i] for i in reports}
            if len(reports) < len(self.shown):
                self.transcript.leave_out(WHAT_IS_SHOWN)
        self.tables.store.texts |= {x.schema.bare for name, x in frames.items() if SHOWN in name}
        self.results_of_frames = {name: frame.exposed for name, frame in frames.items()}
        if self._evaluates:
            self._sheets = {name: self.table_of(frame) for name, frame in frames.items()}

    def traced(self) -> dict[str, Frame] | None:
        """Return the script's outputs as DataFrames, if it builds them and asks for no rows."""
        self._evaluates = False
        if isinstance(self.outcome(), Raised) or self.actions or self.queries or self.by_driver:
            return None
        lines = self.outputs[PRINTED].records
        printed = {PRINTED: frame_of_lines(lines)} if lines else {}
        return self.results_of_frames | printed if self.results_of_frames else None

    # Saving

    def save_files(self, name: str, lines: list[str], contents: dict[str, bytes]) -> None:
        super().save_files(name, lines, contents)
        self._note_save(name, lambda: write_files(contents))

    def _note_save(self, path: str, write: Callable[[], list[Path]]) -> None:
        """The files are written too, since the script may go on to read or move them."""
        self._saves.append((self.files.name_of(path), self.saved[path], len(self.actions)))
        if self.script.opens_files and not files.is_remote(path):
            with suppress(OSError, Refused):
                self._saved_files.update(map(self.files.name_of, write()))

    def _replace_folder(self, save: plan.Save) -> list[Path]:
        """Spark would refuse the folder of an earlier run, which is no fault of the script."""
        shutil.rmtree(folder := files.local_path(save.path), ignore_errors=True)
        return write_folder(folder, self.saved[save.path].records, save.codec)

    # The outcome

    def outcome(self, exactly: bool = False) -> Any:
        """Run the script. Return its printed lines, or if it has other outputs, each by name."""
        script = self.script
        with self.files.in_place():
            with self._capturing():
                code = script.exact_code if exactly else script.checked_code
                raised = script.run(self, code, self._with_tables)
            contents = self.files.written()
        if raised is not None:
            return raised
        if (
            "logging" in script.names and _LOG_LEVELS & script.names
        ):  # the sandbox drops every record
            self.transcript.leave_out("logging")
        if self.from_tasks:
            self.transcript.leave_out("what tasks print as they work")
        self.outputs[PRINTED] = Rows(self.transcript.lines(self._known, script.noise))
        self._add_saved()
        self.outputs |= with_effect(self._sheets)
        for name in contents:
            if name not in self._saved_files:
                self._add_written(f"./{name}" if name == PRINTED else name, contents[name])
        return self.outputs if len(self.outputs) > 1 else self.outputs[PRINTED]

    @contextmanager
    def _capturing(self) -> Iterator[None]:
        with (
            redirect_stdout(
                transcript.Stream(lambda x: self.transcript.print(with_originals(x))).text
            ),
            redirect_stderr(transcript.Stream(lambda _text: None).text),
            transcript.handlers_restored(),
            timing.without_sleep() if "sleep" in self.script.names else nullcontext(),
        ):
            yield

    def _add_saved(self) -> None:
        # Beam and Dask save a group as a list. On Spark, a function has made it one.
        groups = None if self._wraps_errors else self._groups
        for name, rows, actions in self._saves:
            lines = [Shown.of(text, groups) for text in rows.records]
            for line in lines:
                line.actions = actions
            while name in self.outputs:
                name += ", again"
            self.outputs[name] = Rows(lines, rows.runs)

    def _add_written(self, name: str, content: bytes) -> None:
        if name in self.script.noise.unsteady:
            self.transcript.leave_out(f"{name}, which {transcript.UNSTEADY}")
        elif (lines := written.lines_in(content)) is None:
            self.transcript.leave_out(f"{name}, which is no text")
        elif lines:
            texts = map(self.transcript.without_times, map(with_originals, lines))
            self.outputs[name] = Rows([Shown.of(text, self._known) for text in texts])
            self.by_driver.append(name)

    @property
    def has_result(self) -> bool:
        """Whether any output is left that could depend on the data."""
        return len(self.outputs) > 1 or any(x.is_result for x in self.outputs[PRINTED].records)


def frame_of_lines(lines: Sequence[str]) -> Frame:
    return literal_frame(enumerate(map(str, lines)), datatypes.parsed("number int, line string"))


def trace(script: Script, inputs: Sequence[Input]) -> None:
    """Set `script.frames` if it builds the same DataFrames each time, and asks for no rows."""
    script.frames, empty = None, Layout([[]] for _ in inputs)
    if all(given.table for given in inputs) and (first := Recorder(empty, script).traced()):
        if traces.outline(Recorder(empty, script).traced() or {}) == traces.outline(first):
            script.frames = first
