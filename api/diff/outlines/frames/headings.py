"""The columns of a table, of which only some may be known."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from flowlaw.diff.outlines.terms import Term, declared, term


@dataclass(frozen=True)
class Field:
    name: str
    term: Term
    identity: frozenset[Any]  # it lasts as long as the column is passed on
    qualifier: str = ""
    is_hidden: bool = False  # like a side's own key after a join by name
    is_sure: bool = True  # and not only a column that an unknown table may have
    is_spelled: bool = True  # as its name is here. Otherwise that is in lower case
    is_in_place: bool = False  # of a column of its name that is known to be there


@dataclass(frozen=True)
class Rest:
    """The columns of an unknown row or of a heading, after a renaming, drops and new columns."""

    source: "Term | Heading"
    identity: Any = None
    qualifier: str = ""
    renamed: tuple[str, str] | None = None
    gone: frozenset[str] = frozenset()
    made: tuple[Field, ...] = ()


Heading: TypeAlias = tuple[Field | Rest, ...]


def new_field(name: str, value: Term, qualifier: str = "") -> Field:
    return Field(name, value, frozenset([object()]), qualifier)


def as_spelled(field: Field, found: Iterable[Field]) -> Field:
    """Name it as its table spells the column that it stands for, which may not be known."""
    own = next((x.name for x in found if x.is_spelled), None)
    return replace(field, name=own or field.name.lower(), is_spelled=bool(own))


def of_row(row: Term) -> Heading:
    return (Rest(row, object()),)


def shown(heading: Heading) -> Heading:
    """Return what a star stands for."""
    return tuple(
        replace(part, source=shown(part.source))
        if isinstance(part, Rest) and isinstance(part.source, tuple)
        else part
        for part in heading
        if isinstance(part, Rest) or not part.is_hidden
    )


def all_fields(heading: Heading) -> list[Field] | None:
    fields = [part for part in shown(heading) if isinstance(part, Field)]
    return fields if len(fields) == len(shown(heading)) else None


def form_of(heading: Heading) -> tuple[Any, ...]:
    """Headings of one form have the same columns, in every schema."""

    def form(part: Field | Rest) -> Any:
        if isinstance(part, Field):
            return part.name, part.term, part.is_spelled
        source = part.source if isinstance(part.source, Term) else form_of(part.source)
        return source, part.renamed, part.gone, form_of(part.made)

    return tuple(map(form, shown(heading)))


def outlook(heading: Heading, identify: Callable[[object], Any]) -> tuple[Any, ...]:
    """In headings of one outlook, each name and each Column means the same."""

    def number(identity: Any) -> Any:
        is_of_a_row = isinstance(identity, tuple)
        return (identify(identity[0]), identity[1]) if is_of_a_row else identify(identity)

    def look(part: Field | Rest) -> Any:
        if isinstance(part, Field):
            identity = frozenset(map(number, part.identity))
            return part.name, part.term, part.qualifier, part.is_hidden, part.is_spelled, identity
        source = part.source if isinstance(part.source, Term) else outlook(part.source, identify)
        own = part.identity and identify(part.identity), part.qualifier, part.renamed, part.gone
        return source, own, outlook(part.made, identify)

    return tuple(map(look, heading))


def names_in(heading: Heading) -> Iterator[str]:
    """Yield the names that a step has given to its columns, in lower case."""
    for part in heading:
        if isinstance(part, Field):
            yield part.name.lower()
        else:
            yield from names_in(part.made)
            yield from () if isinstance(part.source, Term) else names_in(part.source)
            yield from [part.renamed[1].lower()] if part.renamed else ()


def terms_in(heading: Heading) -> Iterator[Term]:
    """Yield those of the columns that steps have made or picked."""
    for part in heading:
        if isinstance(part, Field):
            yield part.term
        else:
            yield from terms_in(part.made)
            yield from () if isinstance(part.source, Term) else terms_in(part.source)


def named(heading: Heading, name: str) -> Iterator[Field]:
    """Yield each column that may have this name, which is in lower case."""
    for part in heading:
        if isinstance(part, Field):
            yield from [part] * (part.name.lower() == name)
        elif made := list(named(part.made, name)):
            yield from made
        elif name in part.gone:
            pass
        elif isinstance(part.source, Term):
            value, identity = term("@column", part.source, name), frozenset([(part.identity, name)])
            own = declared(part.source, name)[0]
            yield Field(own or name, value, identity, part.qualifier, False, bool(own), bool(own))
        elif part.renamed and name == part.renamed[1].lower():
            # Spark passes over an old name that is missing.
            each = (
                f.term for word in (part.renamed[0], name) for f in named(shown(part.source), word)
            )
            identity = frozenset([(part.identity, name)])
            yield Field(
                name, term("@renamed", *each), identity, part.qualifier, False, False, False
            )
        elif not (part.renamed and name == part.renamed[0]):
            yield from named(part.source, name)


def mapped(
    heading: Heading, change: Callable[[Term], Term], qualifier: str | None = None
) -> Heading:
    def moved(part: Any) -> Any:
        part = part if qualifier is None else replace(part, qualifier=qualifier)
        if isinstance(part, Field):
            return replace(part, term=change(part.term))
        is_row = isinstance(part.source, Term)
        source = change(part.source) if is_row else mapped(part.source, change, qualifier)
        return replace(part, source=source, made=mapped(part.made, change, qualifier))

    return tuple(map(moved, heading))


def of_qualifier(heading: Heading, qualifier: str) -> Heading | None:
    """Return the columns of `qualifier.*`, if each part is wholly in or out."""

    def qualifiers(part: Field | Rest) -> set[str | None]:
        if isinstance(part, Field):
            return {part.qualifier, None} if part.is_hidden else {part.qualifier}
        inner = (*part.made, *(() if isinstance(part.source, Term) else part.source))
        own = {part.qualifier} if isinstance(part.source, Term) or part.renamed else set[Any]()
        return own.union(*map(qualifiers, inner))

    parts = tuple(part for part in heading if qualifier in qualifiers(part))
    return parts if parts and all(len(qualifiers(part)) == 1 for part in parts) else None


def with_field(heading: Heading, new: Field) -> Heading:
    """As `withColumn`, which puts a column in the place of its namesake or else at the end."""
    name = new.name.lower()
    if (fields := all_fields(heading)) is not None:
        kept = tuple(new if field.name.lower() == name else field for field in fields)
        return kept if new in kept else (*kept, new)
    match heading:
        case (Rest(tuple(inner), renamed=(old, own), made=()) as first,) if not first.gone:
            if name not in (old, own.lower()):
                return (replace(first, source=with_field(inner, new)),)
    rest = heading[0] if len(heading) == 1 and isinstance(heading[0], Rest) else Rest(heading)
    for earlier in named(rest.made, name):
        new = replace(new, is_in_place=earlier.is_in_place)
    made = all_fields(with_field(rest.made, new)) or []
    made.sort(key=lambda x: (0, x.name.lower()) if x.is_in_place else (1, ""))
    return (replace(rest, made=tuple(made)),)


def without(heading: Heading, names: frozenset[str]) -> Heading:
    def kept(part: Field | Rest) -> Heading:
        if isinstance(part, Field):
            return () if part.name.lower() in names else (part,)
        made = tuple(field for field in part.made if field.name.lower() not in names)
        if isinstance(part.source, Term):
            return (replace(part, gone=part.gone | names, made=made),)
        if part.renamed:  # it has no say in other columns
            own = names & {part.renamed[0], part.renamed[1].lower()}
            source = without(part.source, names - own)
            return (replace(part, source=source, gone=part.gone | own, made=made),)
        source = without(part.source, names)
        return (replace(part, source=source, made=made),) if made else source

    return tuple(each for part in heading for each in kept(part))


def with_new_name(heading: Heading, old: str, new: str) -> Heading:
    if (fields := all_fields(heading)) is None:
        match heading:  # those of other names may come in any order
            case (Rest(tuple(inner), renamed=(a, b), made=()) as first,) if not first.gone:
                if a > old.lower() and {a, b.lower()}.isdisjoint([old.lower(), new.lower()]):
                    return (replace(first, source=with_new_name(inner, old, new)),)
        return (Rest(heading, object(), renamed=(old.lower(), new)),)
    return tuple(new_field(new, f.term) if f.name.lower() == old.lower() else f for f in fields)


def renewed(heading: Heading) -> Heading:
    """Return the same columns as other ones, which no earlier `df["name"]` means."""

    def new(part: Field | Rest) -> Field | Rest:
        if isinstance(part, Field):
            return replace(part, identity=frozenset([object()]))
        source = part.source if isinstance(part.source, Term) else renewed(part.source)
        made = tuple(all_fields(renewed(part.made)) or ())
        return replace(part, source=source, identity=object(), made=made)

    return tuple(map(new, heading))
