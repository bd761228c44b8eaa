"""Mutation runs as one web page, which needs no script and no other file."""

import html
import itertools
import linecache
from collections.abc import Iterable, Sequence

from flowlaw.checkers.driver.messages import counted
from flowlaw.reports.mutation_results import STATUSES, Result, Run, Status, Tally, overall
from flowlaw.reports.page_style import STYLE
from flowlaw.reports.phrases import LAYOUT_WARNING, effort, printable, score_of
from flowlaw.spec.errors import FlowlawError, Location

CONTEXT_LINES = 6
# A second defence, behind escaping: the browser is to run nothing and fetch nothing.
POLICY = "default-src 'none'; style-src 'unsafe-inline'"
MEANINGS: dict[Status, str] = {
    "killed": "A test failed.",
    "timeout": "The tests did not end. It counts as killed.",
    "killable": "The tests passed, yet some input tells it from the original.",
    "undecided": "The tests passed, and neither a proof nor such an input was found.",
    "error": "The tests gave no result. It counts as not killed.",
    "equivalent": "Proved to give the original's result. It is left out of the score.",
    "removed": "Not run, by a reduction rule. It is left out of the score.",
}
NEEDS_WORK: tuple[Status, ...] = ("killable", "undecided", "error")


class Markup(str):
    """Text that is HTML already. `_tag` escapes all other text."""


def _join(parts: Iterable[str]) -> Markup:
    return Markup("".join(p if isinstance(p, Markup) else html.escape(printable(p)) for p in parts))


def _tag(selector: str, *children: str, **attributes: str) -> Markup:
    """Return an element. The selector is its name and then its classes, as in "td.number"."""
    name, *classes = selector.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    written = "".join(f' {key}="{_join([value])}"' for key, value in attributes.items())
    return Markup(f"<{name}{written}>{_join(children)}</{name}>")


def as_html(runs: Sequence[Run]) -> str:
    """Return a page with each run's score per operator, net, mutated lines and tests to add."""
    head = _tag(
        "head",
        Markup('<meta charset="utf-8">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        _tag("title", f"Mutation report: {', '.join(run.target for run in runs)}"),
        _tag("style", Markup(STYLE)),
    )
    body = _tag(
        "body",
        _tag("h1", "flowlaw mutation report"),
        _contents(runs) if len(runs) != 1 else "",
        *(_run(run, f"run{number}") for number, run in enumerate(runs)),
        _legend(),
    )
    return f"<!doctype html>\n{_tag('html', head, body, lang='en')}\n"


def _contents(runs: Sequence[Run]) -> Markup:
    links = [(_tag("a", run.target, href=f"#run{n}"), run.tally) for n, run in enumerate(runs)]
    return _tag("nav", _scores("Function", [*links, ("Total", overall(runs))]))


def _run(run: Run, anchor: str) -> Markup:
    missing = run.missing_tests
    links = {m.id: f"{anchor}-test{n}" for n, killed in enumerate(missing.values()) for m in killed}
    tally = run.tally
    header = _tag(
        "header",
        _tag("h2", run.target),
        _tag("p.score", score_of(tally).capitalize()),
        _tag("p", *(_badge(s, f"{tally.counts[s]} {s}") for s in STATUSES if tally.counts[s])),
        _tag("p.faint", f"{counted(tally.total, 'mutant')}, {effort(run)}"),
        _tag("p.warning", LAYOUT_WARNING) if run.depends_on_layout else "",
    )
    details = [_tag("h3", "Mutated lines"), *_listings(run.results, links)]
    details += [_tag("h3", "Tests to add")] * bool(missing)
    for test, killed in missing.items():
        caption = _tag("figcaption", f"Kills {', '.join(mutant.id for mutant in killed)}")
        code = _tag("pre.test", test.strip())
        details.append(_tag("figure", caption, code, id=links[killed[0].id]))
    columns = _tag(
        "div.columns",
        _tag("div", _tag("h3", "Score per operator"), _scores("Operator", run.by_operator.items())),
        _tag("div.mutants", *details),
        _tag("div", _tag("h3", "Net"), _net(run)),
    )
    return _tag("section", header, columns, id=anchor)


def _badge(status: Status, text: str) -> Markup:
    return _join([_tag(f"span.badge.{status}", text), " "])


def _scores(heading: str, tallies: Iterable[tuple[str, Tally]]) -> Markup:
    rows = [_tag("tr", *(_tag("th", text) for text in (heading, "Mutants", "Killed", "Score")))]
    for name, tally in tallies:
        bar = (
            _tag(f"span.{status}", style=f"flex:{count}", title=f"{count} {status}")
            for status in STATUSES
            if (count := tally.counts[status])
        )
        mutants = _tag("div.bar", str(tally.total), _tag("div", *bar))
        cells = name, mutants, f"{tally.killed}/{tally.counted}", tally.percent
        rows.append(_tag("tr", *(_tag("td", cell) for cell in cells)))
    return _tag("table", *rows)


def _net(run: Run) -> Markup:
    try:
        return _tag("div.net", Markup(run.program.net().draw("svg")))
    except FlowlawError as error:
        return _tag("p.faint", f"The net cannot be drawn: {error}")


def _listings(results: Sequence[Result], links: dict[str, str]) -> list[Markup]:
    files: dict[str, dict[int, list[Result]]] = {}
    unplaced = []
    for result in results:
        if where := result.mutant.where:
            files.setdefault(where.file, {}).setdefault(where.line, []).append(result)
        else:
            unplaced.append(result)
    listings = [_listing(file, lines, links) for file, lines in files.items()]
    if unplaced:
        caption = _tag("figcaption", "Without a source line")
        listings.append(_tag("figure", caption, _mutated_line(None, "", unplaced, links)))
    return listings


def _listing(file: str, mutated: dict[int, list[Result]], links: dict[str, str]) -> Markup:
    """Show only the lines near a mutant: the page gets passed around, and the file may be long."""
    source = dict(enumerate((line.rstrip() for line in linecache.getlines(file)), 1))
    near = {n + step for n in mutated for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    shown = sorted(near & source.keys() | mutated.keys())
    rows = [_tag("figcaption", str(Location(file, shown[0])).rpartition(":")[0])]
    for previous, number in itertools.pairwise([shown[0], *shown]):
        if number > previous + 1:
            rows.append(_tag("div.line.faint", *_code(None, "⋮")))
        if number in mutated:
            rows.append(_mutated_line(number, source.get(number, ""), mutated[number], links))
        else:
            rows.append(_tag("div.line", *_code(number, source[number])))
    return _tag("figure", *rows)


def _code(number: int | None, text: str) -> tuple[Markup, Markup]:
    return _tag("span.number", str(number or "")), _tag("code", text)


def _mutated_line(
    number: int | None, text: str, results: list[Result], links: dict[str, str]
) -> Markup:
    """Return a line that unfolds to its mutants, and starts unfolded if any calls for work."""
    order = (*NEEDS_WORK, "killed", "timeout", "equivalent", "removed")
    results = sorted(results, key=lambda result: order.index(result.status))
    tally, worst = Tally.of(results), results[0].status
    count = f"{tally.killed}/{tally.counted} killed" if tally.counted else worst
    summary = _tag(f"summary.line.{worst}", *_code(number, text), _tag("span.count", count))
    mutants = (_mutant(result, links) for result in results)
    return _tag("details", summary, *mutants, **({"open": ""} if worst in NEEDS_WORK else {}))


def _mutant(result: Result, links: dict[str, str]) -> Markup:
    mutant = result.mutant
    cause = mutant.removed_by if result.status == "removed" else result.killed_by
    summary = _tag(
        "summary",
        _badge(result.status, result.status),
        _tag("b", mutant.id),
        _tag("span.faint", f" by {cause}") if cause else "",
    )
    return _tag(
        "details.mutant",
        summary,
        _tag("pre.before", mutant.before),
        _tag("pre.after", mutant.after),
        _tag("pre.reason", result.reason) if result.reason else "",
        _tag("a", "The test that kills it", href=f"#{links[mutant.id]}") if result.test else "",
        **({"open": ""} if result.status in NEEDS_WORK else {}),
    )


def _legend() -> Markup:
    entries = (_tag("dt", _badge(s, s)) + _tag("dd", meaning) for s, meaning in MEANINGS.items())
    formula = "Score = killed / (mutants - equivalent - removed)"
    return _tag("footer", _tag("p", formula), _tag("dl", *map(Markup, entries)))
