"""Prove that a data-flow refactor keeps its result, or find the smallest input that breaks it."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flowlaw import collectives, strategies
    from flowlaw.checkers.verdict import Counterexample, Verdict
    from flowlaw.checks import (
        assert_combiner,
        assert_contracts,
        assert_engines_agree,
        assert_equivalent,
        assert_holds,
        assert_homomorphism,
        assert_monoid,
        assert_partition_independent,
        combiner,
        contracts,
        engines_agree,
        equivalent,
        holds,
        homomorphism,
        monoid,
        partition_independent,
    )
    from flowlaw.frames import spark_session, sql, table, tables
    from flowlaw.loader import load
    from flowlaw.mutation import mutants
    from flowlaw.nets import Net
    from flowlaw.optimizer import rewrites
    from flowlaw.programs import Bag, Program, capture, run
    from flowlaw.semantics.placement.layout import Layout
    from flowlaw.spec.errors import FlowlawError
    from flowlaw.spec.frontends.bag.delta import iterate_delta
    from flowlaw.spec.frontends.dataset import iterate, iterate_while
    from flowlaw.spec.inputs.descriptions import dataset, param, sample
    from flowlaw.spec.inputs.timestamps import Timestamped
    from flowlaw.streams import confluence

__all__ = [
    "Bag",
    "Counterexample",
    "FlowlawError",
    "Layout",
    "Net",
    "Program",
    "Timestamped",
    "Verdict",
    "assert_combiner",
    "assert_contracts",
    "assert_engines_agree",
    "assert_equivalent",
    "assert_holds",
    "assert_homomorphism",
    "assert_monoid",
    "assert_partition_independent",
    "capture",
    "collectives",
    "combiner",
    "confluence",
    "contracts",
    "dataset",
    "engines_agree",
    "equivalent",
    "holds",
    "homomorphism",
    "iterate",
    "iterate_delta",
    "iterate_while",
    "load",
    "monoid",
    "mutants",
    "param",
    "partition_independent",
    "rewrites",
    "run",
    "sample",
    "spark_session",
    "sql",
    "strategies",
    "table",
    "tables",
]

# Names load on first use, so that the pytest plugin and `flowlaw --help` cost next to nothing.
_MODULES = {
    "checkers.verdict": "Counterexample Verdict",
    "frames": "spark_session sql table tables",
    "loader": "load",
    "mutation": "mutants",
    "nets": "Net",
    "optimizer": "rewrites",
    "programs": "Bag Program capture run",
    "semantics.placement.layout": "Layout",
    "spec.inputs.timestamps": "Timestamped",
    "spec.errors": "FlowlawError",
    "spec.frontends.dataset": "iterate iterate_while",
    "spec.frontends.bag.delta": "iterate_delta",
    "spec.inputs.descriptions": "dataset param sample",
    "streams": "confluence",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'flowlaw' has no attribute {name!r}")
    if name in ("collectives", "strategies"):
        return importlib.import_module(f"flowlaw.{name}")
    module = next((m for m, names in _MODULES.items() if name in names.split()), "checks")
    globals()[name] = getattr(importlib.import_module(f"flowlaw.{module}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
