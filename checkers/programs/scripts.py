"""Gives the prover a whole script, with the files that the check has made its inputs."""

import ast
import contextlib
import importlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from flowlaw.checkers.driver.proof_guard import EFFORT
from flowlaw.checkers.driver.question import Question
from flowlaw.checkers.driver.subjects import Trial
from flowlaw.proofs.goals.programs import Attempt, Model, Proof
from flowlaw.proofs.plans.runs import Run
from flowlaw.proofs.scripts import lines, runs
from flowlaw.proofs.scripts.driver import ScriptLifter
from flowlaw.semantics.algebra.readings import Reading
from flowlaw.semantics.algebra.term_values import NoValue
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.scripts.asides import asides_in
from flowlaw.semantics.scripts.files import ScriptFiles
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError, Location, Refused, Unsupported
from flowlaw.spec.influence import dealings, drivers
from flowlaw.spec.inputs import files
from flowlaw.spec.ir import plan

_ASKS_FOR_A_SETTING = re.compile(r"(?i)conf(\(\))?\.get\(|(sc|context)\.(master|version)\b")


class Lifted:
    def __init__(self, script: Script, is_compared: bool) -> None:
        self.script, self.is_compared = script, is_compared
        self.name, self.path, self.dialect = script.name, script.path, script.dialect
        self.where: Location | None = None
        self.input_name = script.input_name
        self.tree = ast.parse(script.text)
        self._files = ScriptFiles(script, Layout())
        self.name_of = self._files.name_of

    def run(self, m: Any, sources: Sequence[Any]) -> Run:
        if self.script.opens_files:
            raise Unsupported(f"{self.name} opens its inputs or outputs itself, past the engine")
        if self.script.noise.partial:
            raise Unsupported(f"{self.name} prints partial results, which the layout decides")
        if self.dialect.name == "beam":
            importlib.import_module("flowlaw.spec.frontends.beam.rules")
            if "metrics" in self.script.names:
                raise Unsupported(f"{self.name} reads the metrics of its pipeline")
        return runs.run(m, self, sources)

    @contextlib.contextmanager
    def running(self, backend: Any) -> Iterator[dict[str, Any]]:
        with self._files.in_place():
            with self.script.running(backend) as namespace:
                yield namespace
            if written := self._files.written():
                raise Unsupported(f"the driver writes {min(written)}, which is not modelled")

    def is_aside(self, where: Location) -> bool:
        return where.line in asides_in(where.file).about_the_run

    def files_of(self, pattern: str) -> list[str]:
        try:
            return list(map(str, files.matching_files(pattern)))
        except FlowlawError as error:
            raise Refused(error.message) from None

    def source(self, path: str, step: plan.Step) -> plan.Plan:
        source = self._files.source(path, step)
        if self.name_of(path) not in self.script.files:
            raise Refused(f"{path} is read, and is not among the inputs")
        return source


def proof(question: Question, attempt: Attempt) -> Proof:
    """Scripts with one result that is the same have the same possible results too."""
    scripts = [x for x in question.subjects if isinstance(x, Script)]
    if len(scripts) < len(question.subjects):
        raise Unsupported("this claim about a whole script is only tested")
    if scripts[1:]:
        _require_one_setting(scripts)
    attempt.lift_with(ScriptLifter)
    lifted: list[Any] = [Lifted(script, len(scripts) > 1) for script in scripts]
    return attempt.equivalence(*lifted) if lifted[1:] else attempt.independence(*lifted)


def _require_one_setting(scripts: Sequence[Script]) -> None:
    """A proof starts from the files and settings that are here, and others may tell them apart."""
    for script in scripts:
        if where := drivers.of_script(script.path, script.checkout).recovery:
            raise Unsupported("a handler may take the place of an action that fails", where)
        if _ASKS_FOR_A_SETTING.search(script.text):
            raise Unsupported(f"{script.name} asks for a setting, which may be another elsewhere")
    if dealings.differ(*(x.text for x in scripts)):
        raise Unsupported(dealings.DIFFER)


def _texts(value: Any) -> Iterator[str]:
    """Yield the lines of an output that are plain text."""
    if type(value) is str:
        yield value
    elif type(value) is tuple and len(value) == 1 and type(value[0]) is str:
        yield value[0]
    elif not (type(value) is tuple and value and type(value[0]) is str):
        for part in value:
            yield from _texts(part)


def _contradicts(model: Model, trial: Trial) -> bool:
    reading = Reading(EFFORT)
    for source, some in zip(model.sources, trial.layout.records, strict=True):
        reading.bind_input(source, some)
    paths = [path for path in model.run.paths if reading.value(path.condition, {})]
    if len(paths) != 1 or bool(paths[0].error) != isinstance(trial.outcome, Raised):
        return True
    if paths[0].error or trial.left_out:
        return False
    outputs = reading.read(paths[0].value, {})[1::2]
    real = Counter(str(x) for rows in (trial.outputs or {}).values() for x in rows.records)
    predicted = (text for output in outputs for text in _texts(output))
    return bool(Counter(x for x in predicted if x.isprintable() and lines.LEFT_OUT not in x) - real)


def contradiction(proof: Proof, trials: Sequence[Trial]) -> Any:
    """Return the records of a run that lacks a line which the terms give, or ends otherwise."""
    for model in proof.models:
        for trial in (x for x in trials if x.subject is getattr(model.job, "script", None)):
            with contextlib.suppress(NoValue, RecursionError):
                if _contradicts(model, trial):
                    return trial.layout.records
    return None
