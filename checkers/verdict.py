"""The answer to every question that flowlaw is asked."""

from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn

from flowlaw.spec.errors import Location

LONGEST_TYPE = 1_000


@dataclass(frozen=True)
class Counterexample:
    """An input on which the user's own functions were seen to break the claim."""

    kind: str
    inputs: list[Any] = field(default_factory=list)  # the records of each input
    layouts: list[Any] = field(default_factory=list)  # one per outcome
    outcomes: list[Any] = field(default_factory=list)  # a result, or the exception raised
    where: Location | None = None
    law: str | None = None
    firings: Any = None  # for a net: the transitions to fire, in order
    node: str | None = None  # for a net: the place or transition to blame
    story: tuple[str, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        # A net may come from a file that names any path, whose text is not ours to print.
        is_net = self.firings is not None or self.node is not None
        blamed = [str(self.where) if is_net else self.where.quote()] if self.where else []
        return "\n".join([*blamed, *filter(None, [self.law]), *self.story])


@dataclass(frozen=True)
class Inferred:
    """The type that was inferred from a sample, which is what a verdict speaks of."""

    input: str
    type: str
    records: int  # that it was inferred from
    file: str | None
    is_whole: bool  # the file has no further records

    def __str__(self) -> str:
        kind = self.type if len(self.type) <= LONGEST_TYPE else f"{self.type[:LONGEST_TYPE]} ..."
        count = "first " * (not self.is_whole) + f"{self.records:,} record"
        source = f"the {count}{'s' * (self.records != 1)} of {self.file or 'the sample'}"
        return f"type of {self.input}: {kind}, from {source}"


@dataclass(frozen=True, repr=False)
class Verdict:
    status: Literal["proved", "refuted", "tested"]
    claim: str  # what was shown, in the user's terms
    method: str | None = None
    assumptions: tuple[str, ...] = ()
    counterexample: Counterexample | None = None
    examples: int = 0
    bound: int | None = None  # the solver covered all inputs of up to so many records
    reason: str | None = None
    steps: tuple[str, ...] = ()
    obligations: tuple[str, ...] = ()  # in SMT-LIB, where they were asked for
    completed: int | None = None  # the examples on which no program raised, if they were counted
    is_seeded: bool = field(default=False, repr=False)  # by a sample
    inferred: tuple[Inferred, ...] = ()
    left_out: tuple[str, ...] = ()  # the outputs of a script that were not judged

    @property
    def proved(self) -> bool:
        return self.status == "proved"

    @property
    def refuted(self) -> bool:
        return self.status == "refuted"

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a Verdict is proved, refuted or tested, so it is neither true nor false. Use .proved, "
            ".refuted, or the check's assert_ twin, such as flowlaw.assert_equivalent"
        )

    def __str__(self) -> str:
        return self._text([])

    __repr__ = __str__

    def explain(self) -> str:
        """Return the verdict with the steps of its proof."""
        return self._text([f"{number}. {step}" for number, step in enumerate(self.steps, 1)])

    def _text(self, steps: list[str]) -> str:
        lines = []
        if self.proved:
            lines = [f"method: {self.method}", *steps, *(f"assumes: {a}" for a in self.assumptions)]
        elif self.counterexample is not None:
            lines = [*str(self.counterexample).splitlines(), *filter(None, [self.reason])]
        else:
            covered = f", nor in any input of up to {self.bound} records" if self.bound else ""
            tried = f" in {self.examples} examples" if self.examples else " was found"
            lines = [f"no counterexample{tried}{covered}"]
            lines.append(f"no proof: {self.reason}")
        lines += map(str, self.inferred)
        if self.is_seeded and self.examples and not self.refuted:
            lines.append(f"{self.completed} of {self.examples} examples ran without raising")
        if not self.refuted:
            lines += [f"left out: {what}" for what in self.left_out]
        return "\n  ".join([f"{self.status.upper()}  {self.claim}", *lines])
