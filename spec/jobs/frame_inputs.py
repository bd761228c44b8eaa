"""Gives a job its tables, and takes what it has written."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.errors import Location
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.frames.catalog import Catalog
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.frames.store import Store, key_of
from flowlaw.spec.frontends.spark.java import JavaName
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.nodes import Relation, Scan
from flowlaw.spec.relations.tables import Table


def prepare(session: Session, conf: Mapping[str, Any], has_tables: bool) -> None:
    if has_tables:
        SparkSession.of(session).catalog  # noqa: B018 - it takes over an imported PySpark
    for key, value in conf.items():
        SparkSession.of(session).conf.set(key, value)


def stand_in(session: Session, index: int, table: Table) -> Any:
    spark, frame = (
        SparkSession.of(session),
        Frame.of(Scan((), index, table.schema), table.schema.names),
    )
    if table.name:
        spark.catalog._declare(table.name, frame, table)
    return spark._wrap(frame)


def written(session: Session) -> dict[str, Frame]:
    is_used = SparkSession in session.contexts
    return dict(SparkSession.of(session).catalog._outputs) if is_used else {}


def manners(session: Session) -> set[tuple[Any, ...]]:
    """Return how the run has read the tables that it was given by name."""
    store = session.contexts.get(Store)
    return {source.manner for source in store.readings} if store else set()


@dataclass(frozen=True)
class Doubts:
    """What some runs of a program have met that no DataFrame of theirs shows."""

    unseen: frozenset[tuple[Any, ...]] = frozenset()  # as a `Store` notes it
    reasons: frozenset[str] = frozenset()  # for no proof
    work: Mapping[Relation, Location | None] = field(default_factory=dict)  # of the last run
    wordings: frozenset[tuple[str, str]] = frozenset()
    texts: frozenset[DataType] = frozenset()  # the columns of each output that is text

    def after(self, session: Session) -> "Doubts":
        if (catalog := session.contexts.get(Catalog)) is None:
            return self
        catalog._note_settings()  # a result is computed under those that hold at the end
        store = catalog._store
        store.unseen |= {(f"the setting {k}", v) for k, v in session.contexts.get(JavaName, ())}
        tables = (
            (f"the files of the table {x}", key_of(y.name)) for x, y in store.locations.items()
        )
        absent = (
            f"it matters whether {x} exists, and it was not given" for x in store.assumed_absent
        )
        reasons = self.reasons.union(store.doubts, absent)
        unseen = self.unseen.union(store.unseen, tables)
        wordings, texts = self.wordings | store.wordings, self.texts | store.texts
        return Doubts(unseen, reasons, store.work, wordings, texts)
