"""Proves an edit by its own lines, where the rest of a job is beyond the prover.

The old and the new expression become two small jobs. Each DataFrame that they read is any table
with its columns, each RDD is any records of the type that it held, and every other variable has
the value that it had in a watched run.
"""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.generators.codegen.expressions import changed, fresh, parsed
from flowlaw.generators.programs.pipelines import compiled
from flowlaw.generators.rewriting.rule import Proposal, Step
from flowlaw.generators.rewriting.watching import Watch, is_data
from flowlaw.spec.analysis.frames import frame_of
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.spark.context import RUNNING, SparkContext
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.inference import Inference
from flowlaw.spec.inputs.tables import table_input
from flowlaw.spec.ir import types
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.jobs.spark_imports import imports_redirected
from flowlaw.spec.python.variables import bound_names, free_names
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.tables import Table

METHOD = "the edited lines alone"
_AS_HERE = "the edited lines always get the same columns and plain values as they got here"


@dataclass(frozen=True)
class Excerpts:
    jobs: list[Job]
    inputs: list[Input]
    conf: dict[str, str]  # that the program has set
    assumptions: tuple[str, ...]


def _within(watch: Watch, nodes: Sequence[ast.AST]) -> list[Step]:
    parts = {part for node in nodes for part in ast.walk(node)}
    return [step for step in watch.steps if step.node in parts]


def _whole(watch: Watch, step: Step) -> ast.expr:
    """A column means nothing by itself, so it is taken with the DataFrame that it goes into."""
    if not hasattr(type(step.result), "isNull"):
        return step.node
    makers = {x.node for x in watch.steps if frame_of(x.result) is not None}
    for holder in watch.around(step.node):
        if isinstance(holder, ast.expr) and holder in makers:
            return holder
    raise Unsupported("the edited column is used in another statement")


def _has_data(step: Step) -> bool:
    return is_data(step.result) or any(map(_has_data, step.operands))


def _operands(watch: Watch, nodes: Sequence[ast.AST], proposal: Proposal) -> Iterator[Step]:
    """Yield the datasets that the excerpt reads, and that no variable holds."""
    own = {proposal.step, *proposal.absorbs}
    for step in _within(watch, nodes):
        for operand in step.operands:
            if isinstance(operand.result, RDD):
                is_outside = step in own and operand not in own
            else:  # a column may name any DataFrame of a chain, so only its start is cut off
                is_outside = is_data(operand.result) and not any(map(_has_data, operand.operands))
            if is_outside and not str(operand).isidentifier():
                yield operand


def _variables(watch: Watch, nodes: Sequence[ast.AST], names: set[str]) -> dict[str, Any]:
    """Return the values of `names`, which must be the same wherever the excerpt runs."""
    found: dict[str, Any] = {}
    for step in _within(watch, nodes):
        if watch.times[step.node] > 1:
            raise Unsupported("the edited lines run several times")
        for name in sorted(names & (scope := watch.scopes[step.node]).keys()):
            if found.setdefault(name, scope[name]) is not scope[name]:
                raise Unsupported(f"{name} is assigned between the edited lines")
    if any(isinstance(value, SparkContext) for value in found.values()):
        raise Unsupported("the edited lines use a SparkContext")
    return found


def _require_as_proposed(proposal: Proposal, edited: ast.Module, moved: set[str]) -> None:
    """The file must hold the new expression as a whole, and assign a moved variable only once."""
    parts = list(ast.walk(edited))
    if ast.dump(parsed(proposal.after)) not in map(ast.dump, parts) and proposal.after not in moved:
        raise Unsupported("the new expression is not in the file as it was proposed")
    stores = [x.id for x in parts if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)]
    if twice := next((name for name in moved if stores.count(name) > 1), None):
        raise Unsupported(f"{twice} is assigned in several places")


def _any_like(data: Any) -> Input:
    if (frame := frame_of(data)) is not None:
        if frame.relation.sort:
            raise Unsupported("the edited lines read a sorted DataFrame")
        return table_input(Table(frame.exposed.schema))
    if data._plan().order.sort:
        raise Unsupported("the edited lines read a sorted RDD")
    token = RUNNING.set(data._session)
    try:
        records = data._collect()
    finally:
        RUNNING.reset(token)
    if not records:
        raise Unsupported("no record was seen to reach the edited lines")
    return Input(Inference().type_of(tuple(records)))


def _kept(given: Input, index: int) -> Input:
    """The program's tables keep their places, since a helper may hold a DataFrame of one."""
    table = given.table or Table(dt.parsed("line string"))
    return table_input(replace(table, name=table.name or f"input_{index + 1}", foreign_keys=()))


def _job(name: str, body: Sequence[ast.stmt], header: str, values: dict[str, Any]) -> Job:
    lines = (f"    {ast.unparse(ast.fix_missing_locations(x))}\n" for x in body)
    with imports_redirected():
        job = Job(compiled(header + "".join(lines), "excerpt", values), "spark")
    job.name = name
    return job


def _returning(results: Sequence[ast.expr]) -> ast.stmt:
    return ast.Return(ast.Tuple([*results], ast.Load()) if results[1:] else results[0])


def excerpts(
    watch: Watch, proposal: Proposal, edited: ast.Module, inputs: Sequence[Input]
) -> Excerpts:
    """Return the lines before and after `proposal`, which has made the file `edited`."""
    afters = {proposal.step: proposal.after, **proposal.others}
    olds = [_whole(watch, step) for step in afters]
    by_node = {step.node: parsed(after) for step, after in afters.items()}
    news = [changed(old, by_node.get) for old in olds]
    if isinstance(proposal.step.result, RDD) and any(x.method == "rdd" for x in proposal.absorbs):
        # A row cannot be None as a record can, but its one column can be null.
        olds, news = ([parsed("x.map(lambda r: (r,))", x=x) for x in own] for own in (olds, news))
    assignments = {x.assignment for x in proposal.absorbs if x.assignment}
    earlier = sorted(assignments, key=lambda statement: statement.lineno)
    preludes = [x for text in proposal.preludes.values() for x in ast.parse(text).body]
    _require_as_proposed(proposal, edited, set().union(*map(bound_names, preludes)))

    watched, data, names = [*earlier, *olds], {}, dict[str, str]()
    for operand in _operands(watch, watched, proposal):
        name = names.setdefault(ast.dump(operand.node), fresh(f"data_{len(names) + 1}", edited))
        data[name] = operand.result

    def cut(node: Any) -> Any:
        return changed(node, lambda x: parsed(names[k]) if (k := ast.dump(x)) in names else None)

    old = list(map(cut, [*earlier, _returning(olds)]))
    new = list(map(cut, [*earlier, *preludes, _returning(news)]))
    made = {name for x in earlier for target in x.targets for name in bound_names(target)}
    if rebound := made & set().union(*(free_names(x.value) & bound_names(x) for x in earlier)):
        raise Unsupported(f"{min(rebound)} is assigned between the edited lines")
    values = _variables(watch, watched, set().union(*map(free_names, old + new)) - made)
    data |= {name: value for name, value in values.items() if is_data(value)}

    sessions = [f"{name}: 'SparkSession'" for name, x in values.items() if type(x) is SparkSession]
    header = "\n".join([*proposal.imports, f"def excerpt({', '.join([*sessions, *data])}):\n"])
    jobs = [_job("the old lines", old, header, values), _job("the new lines", new, header, values)]
    given = dict(zip(data, map(_any_like, data.values()), strict=True))
    if not (frames := [data[name] for name, x in given.items() if x.table]):
        kinds = (f"{name} holds {types.describe(x.type)}" for name, x in given.items() if x.type)
        return Excerpts(jobs, [*given.values()], {}, (_AS_HERE, *kinds))
    if len(frames) < len(data):
        raise Unsupported("the edited lines read both a DataFrame and an RDD")
    settings = frames[0].sparkSession.conf.getAll.items()
    conf = {key: value for key, value in settings if key.startswith("spark.sql.")}
    own = (_kept(each, index) for index, each in enumerate(inputs))
    return Excerpts(jobs, [*own, *given.values()], conf, (_AS_HERE,))
