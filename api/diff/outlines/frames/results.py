"""Stand-ins for what the actions of a DataFrame give."""

from collections.abc import Sequence
from typing import Any

from flowlaw.diff.outlines import terms
from flowlaw.diff.outlines.frames import headings
from flowlaw.diff.outlines.frames.tables import Table
from flowlaw.diff.outlines.needs import of_any_rows
from flowlaw.diff.outlines.sizes import Size
from flowlaw.diff.outlines.terms import Term, term
from flowlaw.diff.outlines.traces import Run
from flowlaw.diff.outlines.traits import Trait
from flowlaw.diff.outlines.unknowns import Unknown, place


class Count(Size):
    """A number of rows. A limit has no say in whether it is zero, but fills less of a cache."""

    def __init__(self, rows: Term, run: Run) -> None:
        super().__init__(term("@count", rows, run.epoch), run)
        match rows.args:
            case Term("@picked", (inner, ("limit", str(most)))), tests if not tests:
                rows = inner if most.isdigit() and int(most) and not run.has_cached else rows
        self._whole = term("@count", rows, run.epoch)
        run.act(self._label if run.attempts else self._whole)  # a limit may spare it a bad row

    def __bool__(self) -> bool:
        return self._run.ask(place(self._run), "<", "0", self._whole)


class Rows(Unknown):
    """The list of `collect`. How long it is may be known, until skipped code has had it."""

    def __init__(self, table: Table, run: Run) -> None:
        super().__init__(term("@collected", table.form, run.epoch), run)
        self._traits = Trait.RECORD | Trait.LIST
        self._origins, self._count = (), Count(table.rows, run)
        is_limited = self._count._whole is not self._count._label
        (run.need if is_limited else run.act)(self._label)

    def __bool__(self) -> bool:
        return super().__bool__() if self._length() is None else bool(self._count)

    def _length(self) -> Unknown | None:
        return self._count if self._label.op == "@collected" else None


class First(Unknown):
    """The first of some `Rows`, or None."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(term("@first", rows._label), rows._run)
        self._traits = Trait.RECORD
        self._origins, self._count = (), rows._count

    def _is_none(self) -> bool:
        return not self._count


class Totals(Unknown):
    """The one row of an aggregate without keys. Each value is the same, whatever is beside it."""

    def __init__(self, table: Table, run: Run) -> None:
        super().__init__(term("@totals", table.form, run.epoch), run)
        fields = headings.all_fields((own := _with_names(table)).heading) or []
        self._origins, self._names = (), [x.name for x in fields] * (own is table)
        self._values = [self._value(x.term, own) for x in fields]

    def _value(self, part: Term, table: Table) -> Unknown:
        groups = table.base
        match part:
            case Term("@aggregate", (Term(_, ("count", False, _, test, counted)), _)):
                base, tests = groups.args[0].args
                more = () if counted is terms.ONE else (term("isnotnull", counted),)
                for i, each in enumerate(own := (*terms.conjuncts(test), *more)):
                    self._run.notes.needs.guard(each, (*table.guards, *own[:i]))
                tests = terms.unimplied([*tests, *own], base)
                return Count(term("@rows", base, tests), self._run)
        self._run.act(label := term("@total", part, groups, self._run.epoch))
        is_flat = of_any_rows(part).is_flat
        found = Unknown(label, self._run, traits=Trait.SCALAR if is_flat else Trait.RECORD)
        found._origins = ()
        return found

    def _unpacked(self, count: int) -> Sequence[Unknown]:
        return self._values

    def _handed(self, former: Any) -> Any:
        return super()._handed(former), former.each(self._values)

    def __bool__(self) -> bool:
        return True

    def _is_none(self) -> bool:
        return False

    def __getitem__(self, key: Any) -> Any:
        place(self._run)
        if type(key) is str and key in self._names:
            return self._values[self._names.index(key)]
        return self._values[key] if type(key) is int else super().__getitem__(key)

    def __getattr__(self, name: str) -> Any:
        is_own = name in self._names and not hasattr(tuple, name) and name != "asDict"
        return self[name] if is_own else super().__getattr__(name)


def is_one_row(table: Table) -> bool:
    own = _with_names(table)
    return own.base.op == "@groups" and not (own.base.args[1] or own.tests)


def _with_names(table: Table) -> Table:
    is_fresh = table.base.op == "@row" and not table.tests
    is_fresh &= headings.form_of(table.heading) == headings.form_of(headings.of_row(table.base))
    return (is_fresh and table.unnamed) or table


def collected(table: Table, run: Run) -> Any:
    is_known = is_one_row(table) and headings.all_fields(_with_names(table).heading)
    return [Totals(table, run)] if is_known else Rows(table, run)
