"""All operators in their published order, and the rules that reduce their mutants."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from flowlaw.generators.mutation import data_flow, loops
from flowlaw.generators.mutation import transformations as each
from flowlaw.generators.mutation.changes import Change
from flowlaw.generators.mutation.mutant import Mutant
from flowlaw.generators.mutation.steps import SourceStep
from flowlaw.generators.mutation.survey import Survey
from flowlaw.generators.trace.edits import edited
from flowlaw.spec.ir.dialect import Dialect
from flowlaw.spec.jobs.job import Job

_ON_THE_FLOW: dict[str, Callable[[Sequence[SourceStep], Dialect], Iterator[Change]]] = {
    "UTS": data_flow.unary_swaps,
    "BTS": data_flow.binary_swaps,
    "UTR": data_flow.unary_replacements,
    "BTR": data_flow.binary_replacements,
    "UTD": data_flow.unary_deletions,
}
_ON_EACH_STEP: dict[str, Callable[[SourceStep, Dialect], Iterator[Change]]] = {
    "MTR": each.mapping_replacements,
    "FTD": partial(each.deletions, "filter"),
    "STR": each.set_replacements,
    "DTD": partial(each.deletions, "distinct"),
    "DTI": each.distinct_insertions,
    "ATR": each.aggregation_replacements,
    "JTR": each.join_replacements,
    "OTD": partial(each.deletions, "sort"),
    "NFTP": each.negations,
    "OTI": each.order_inversions,
}

# With those that only DataFrames and SQL have.
ORDER = (*_ON_THE_FLOW, *_ON_EACH_STEP, *"JKD GCD CBR COD NWC NHR UPR OKD WPD WOR WFR".split())

# Each of these rules removes an operator's mutants if those of certain others exist.
_SUBSUMED = {
    "FTD": ("UTDE", {"UTD"}),
    "DTD": ("UTDE", {"UTD"}),
    "OTD": ("UTDE", {"UTD"}),
    "NFTP": ("FTDS", {"FTD", "UTD"}),
    "OTI": ("OTDS", {"OTD", "UTD"}),
}
# Each of these removes the mutants that their operator marks as redundant.
_REDUNDANT = {"DTI": "DTIE", "ATR": "ATRC", "MTR": "MTRR"}


def all_mutants(survey: Survey) -> list[Mutant]:
    steps, job = survey.steps(), survey.job
    found = [(name, x) for name, apply in _ON_THE_FLOW.items() for x in apply(steps, job.dialect)]
    for name, operator in _ON_EACH_STEP.items():
        found += [(name, change) for step in steps for change in operator(step, job.dialect)]
    found += loops.changes(survey, steps)
    present = {name for name, _ in found}
    return [_mutant(job, name, x, rule_against(name, x.is_redundant, present)) for name, x in found]


def rule_against(operator: str, is_redundant: bool, present: set[str]) -> str | None:
    if is_redundant:
        return _REDUNDANT[operator]
    rule, stronger = _SUBSUMED.get(operator, (None, set()))
    return rule if stronger & present else None


def _mutant(job: Job, operator: str, change: Change, rule: str | None) -> Mutant:
    id_ = f"{operator}-{change.label}"
    name = f"{job.name}[{id_}]"
    for edit in change.edits:
        job = edited(job, edit, name)
    return Mutant(id_, operator, change.where, change.before, change.after, job, change.steps, rule)
