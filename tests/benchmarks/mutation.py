"""Judges the mutants of the 19 subject programs, and runs the test written for each killable one.

python tests/benchmarks/mutation.py
python tests/benchmarks/mutation.py --labelled --functions 5 7 --verbose
"""

import argparse
import sys
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from flowlaw import mutants
from flowlaw.checkers.edits.survivors import Judge, Judgement
from flowlaw.checkers.options import Options
from flowlaw.generators.mutation.mutant import Mutant
from flowlaw.mutation.contexts import local_context
from flowlaw.mutation.substitution import stand_in_for, substituted
from flowlaw.programs import as_job
from flowlaw.reports.killing_tests import killing_test

sys.path.insert(0, str(Path(__file__).parents[1]))
from mutation_subjects import catalogue

LEAST_PROVED = 45


@dataclass
class Case:
    function: int
    mutant: Mutant
    label: catalogue.Label | None
    judgement: Judgement
    seconds: float
    test: str | None = None
    test_fault: str | None = None

    @property
    def is_mislabelled(self):
        return self.label in catalogue.MISLABELLED.get(self.function, ())

    @property
    def should_be_proved(self):
        has_ties = self.function in catalogue.BREAK_TIES_BY_ARRIVAL
        return self.label is not None and not self.is_mislabelled and not has_ties

    def __str__(self):
        reason = " ".join(self.judgement.reason.split())
        return f"  {self.function:2} {self.mutant.id:9} {self.judgement.status}: {reason}"


def passes(source):
    scope = {}
    exec(source, scope)
    (test,) = (value for name, value in scope.items() if name.startswith("test_"))
    try:
        test(flowlaw_sc=local_context())
    except (Exception, pytest.fail.Exception):
        return False
    return True


def fault_of(source, function, mutant):
    if not passes(source):
        return "fails on the original"
    with substituted(function, stand_in_for(mutant.job)):
        return "passes on the mutant" if passes(source) else None


def labels_of(subject, found):
    labels = {}
    for label in subject.equivalent:
        (mutant,) = filter(label.names, found)
        labels[mutant.id] = label
    return labels


def judged(subject, judge, mutant, label):
    started = time.perf_counter()
    judgement = judge.judge(mutant.job)
    case = Case(subject.number, mutant, label, judgement, time.perf_counter() - started)
    if judgement.status == "killable":
        function = subject.function
        names = function.__module__, function.__name__
        case.test = killing_test(
            *names, as_job(function), subject.inputs, mutant, judgement.verdict
        )
        case.test_fault = fault_of(case.test, function, mutant)
    return case


def run(subject, arguments):
    """Return the subject's mutants, its own verdict, and the cases that were judged."""
    found = mutants(subject.function, *subject.inputs, reduce=False, timeout=60)
    labels = labels_of(subject, found)
    options = Options(timeout=arguments.timeout, examples=arguments.examples)
    judge = Judge(as_job(subject.function), subject.inputs, options)
    brief = replace(options, timeout=arguments.unlabelled_timeout or options.timeout)
    hasty = Judge(as_job(subject.function), subject.inputs, brief)
    hasty.program_verdict = judge.program_verdict
    cases = []
    for mutant in found:
        label = labels.get(mutant.id)
        if label or not arguments.labelled:
            cases.append(case := judged(subject, judge if label else hasty, mutant, label))
            if arguments.verbose:
                print(f"{case} ({case.seconds:.1f} s)\n{case.test or ''}".rstrip(), flush=True)
    statuses = Counter(case.judgement.status for case in cases)
    print(
        f"{subject.number:2} {subject.function.__name__:30}{len(found):8}{subject.published:10}"
        f"{statuses['equivalent']:11}{statuses['killable']:9}{statuses['undecided']:10}"
        f"  {judge.program_verdict.status}",
        flush=True,
    )
    return found, judge.program_verdict, cases


def listed(title, cases):
    print(f"\n{title}: {len(cases)}", *cases, sep="\n")
    return cases


def report_counts(found):
    counts = Counter(mutant.operator for mutant in found)
    published = catalogue.PUBLISHED_BY_OPERATOR
    print(f"\nmutants: {len(found)} (published: {sum(published.values())})")
    print(", ".join(f"{name} {counts[name]} ({count})" for name, count in published.items()))
    rules = Counter(mutant.removed_by for mutant in found if mutant.removed_by)
    print("removed by", ", ".join(f"{rule} {count}" for rule, count in rules.items()))


def report_judgements(cases, is_complete):
    """Print the figures, and return whether they meet their targets."""

    def with_status(status):
        return [case for case in cases if case.judgement.status == status]

    proved, killable = with_status("equivalent"), with_status("killable")
    wanted = [case for case in cases if case.should_be_proved]
    missed = [case for case in wanted if case.judgement.status != "equivalent"]
    print(f"\nrightly labelled and proved: {len(wanted) - len(missed)} of {len(wanted)}")
    listed("rightly labelled, but not proved", missed)
    listed("proved, but not labelled as equivalent", [x for x in proved if x.label is None])
    listed("undecided, of the others", [x for x in with_status("undecided") if x not in wanted])
    mislabelled = listed("mislabelled", [case for case in cases if case.is_mislabelled])
    faulty = [case for case in killable if case.test_fault]
    sound = len(killable) - len(faulty)
    print(f"\ntests that pass on the original and kill their mutant: {sound} of {len(killable)}")
    for case in faulty:
        print(f"{case.function} {case.mutant.id} {case.test_fault}:\n{case.test}")
    print(f"seconds of judging: {sum(case.seconds for case in cases):.0f}")
    return (
        not faulty
        and all(case in killable for case in mislabelled)
        and (not is_complete or len(wanted) - len(missed) >= LEAST_PROVED)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, nargs="+", help="their numbers, from 1 to 19")
    parser.add_argument("--labelled", action="store_true", help="judge only labelled mutants")
    parser.add_argument("--timeout", type=float, default=10, help="seconds for each mutant")
    parser.add_argument("--unlabelled-timeout", type=float, help="for those expected to be killed")
    parser.add_argument("--examples", type=int, default=300)
    parser.add_argument("--verbose", action="store_true", help="print each judgement and test")
    arguments = parser.parse_args()
    chosen = [
        x for x in catalogue.SUBJECTS if not arguments.functions or x.number in arguments.functions
    ]
    print(f"{'function':33} mutants published equivalent killable undecided  independence")
    found, cases, dependent = [], [], []
    for subject in chosen:
        its_mutants, verdict, its_cases = run(subject, arguments)
        found += its_mutants
        cases += its_cases
        dependent += [subject.number] * verdict.refuted
    is_complete = len(chosen) == len(catalogue.SUBJECTS)
    if is_complete:
        report_counts(found)
    is_met = report_judgements(cases, is_complete)
    with_ties = [x.number for x in chosen if x.number in catalogue.BREAK_TIES_BY_ARRIVAL]
    print(f"dependent on layout: {dependent} (expected: {with_ties})")
    return 0 if is_met and dependent == with_ties else 1


if __name__ == "__main__":
    sys.exit(main())
