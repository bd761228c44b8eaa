"""The manual's examples run, its links resolve, and its reference matches the code."""

import dataclasses
import inspect
import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import need

import flowlaw
from flowlaw import cli, pytest_plugin
from flowlaw.generators.programs.pipelines import compiled

ROOT = Path(__file__).resolve().parents[2]
README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = {page: page.read_text("utf-8") for page in [README, *sorted(DOCS.glob("*.md"))]}
ENGINES = {"spark": "pyspark", "beam": "apache_beam", "dask": "dask.bag", "flink": "pyflink"}
(COMMANDS,) = (x.choices for x in cli.build_parser()._actions if x.dest == "command")


def engines_in(example):
    """Return the modules of the engines that an example imports or names."""
    imported = re.findall(r"^\s*(?:from|import) (\w+)", example, re.M)
    named = re.findall(r'(?:engine="|--engine |--replay )(\w+)', example)
    return [x for name, x in ENGINES.items() if name in named or x.split(".")[0] in imported]


def blocks(language):
    return [
        pytest.param(
            block,
            id=f"{page.name}-{number}",
            marks=[pytest.mark.engine] if engines_in(block) else [],
        )
        for page, text in PAGES.items()
        for number, block in enumerate(re.findall(rf"```{language}\n(.*?)```", text, re.S))
    ]


@pytest.mark.parametrize("source", blocks("python"))
def test_python_examples(source, monkeypatch, request):
    monkeypatch.chdir(ROOT)
    for module in engines_in(source):
        need(module)
    tests = re.findall(r"^def (test_\w+)", source, re.M)
    assert tests
    for name in tests:
        test = compiled(source, name)
        wanted = [x for x in inspect.signature(test).parameters.values() if x.default is x.empty]
        test(*(request.getfixturevalue(fixture.name) for fixture in wanted))


def uncounted(output):
    """Leave out the number of examples, which a busy machine can lower."""
    return re.sub(r"(\d+ of )?\d+ examples", "examples", output)


@pytest.mark.parametrize("session", blocks("console"))
def test_console_examples(session, flowlaw_cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    for module in engines_in(session):
        need(module)
    commands = re.findall(r"^\$ flowlaw (.*)\n((?:(?!\$ ).*\n)*)", session, re.M)
    assert commands
    for command, expected in commands:
        assert uncounted(flowlaw_cli(*shlex.split(command))[1]) == uncounted(expected)


def test_every_command_shown_is_accepted():
    shown = re.findall(r"^(?:    |\$ )flowlaw (.*)", "\n".join(PAGES.values()), re.M)
    assert shown
    for command in shown:
        cli.build_parser().parse_args(shlex.split(command.partition(" -- ")[0], comments=True))


def test_the_tutorial_shows_what_draw_gives(flowlaw_cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    picture = flowlaw_cli("draw", "docs/examples/sales.py:mean_of_means")[1]
    assert picture.strip() == (DOCS / "examples" / "mean_of_means.svg").read_text("utf-8").strip()


def prose(page):
    return re.sub(r"```.*?```", "", PAGES[page], flags=re.S)


def links(page):
    """Yield the file and the anchor of each relative link."""
    text = re.sub(r"`[^`]*`", "", prose(page))
    for target in re.findall(r'(?:\]\(|src=")([^)"]+)', text):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve():
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_links_every_page():
    assert set(PAGES) - {file for file, _ in links(README)} == {README}


def test_the_architecture_names_real_files():
    paths = re.findall(r"`(\w+/[\w/.]*)`", PAGES[DOCS / "architecture.md"])
    assert {path for path in paths if not (ROOT / path).exists()} <= {"build/"}


def spelled(name, function):
    """Return a signature as the reference writes it: with no annotations, and no `self`."""
    parameters = inspect.signature(function).parameters.values()
    bare = [x.replace(annotation=x.empty) for x in parameters if x.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`".replace("<factory>", "{}")


@pytest.mark.parametrize("module", [flowlaw, flowlaw.collectives, flowlaw.strategies])
def test_the_reference_has_every_public_name(module):
    never_constructed = {"Counterexample", "FlowlawError", "Program", "Verdict"}
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            expected = f"`flowlaw.{name}`"
        elif name in never_constructed or name.startswith("assert_"):
            expected = f"`{name}`"
        else:
            expected = spelled(name, value)
        assert expected in PAGES[DOCS / "api.md"]


@pytest.mark.parametrize("name", ["Counterexample", "Net", "Program", "Verdict"])
def test_the_reference_has_every_attribute(name):
    cls, text = getattr(flowlaw, name), PAGES[DOCS / "api.md"]
    fields = {x.name for x in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    internal = {"is_seeded", "obligations", "story"}
    for attribute in {x for x in {*dir(cls), *fields} if x[0] != "_"} - internal:
        value = getattr(cls, attribute, None)
        expected = spelled(f".{attribute}", value)[1:] if callable(value) else f"`.{attribute}`"
        assert expected in text


def flags_in(text):
    return set(re.findall(r"`(--[\w-]+)", text))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_has_every_flag(command):
    sections = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", PAGES[DOCS / "commands.md"], re.M))
    (own,) = (text for heading, text in sections.items() if command in heading.split())
    rows = [line.split(" |") for line in sections["Shared flags"].splitlines() if "`--" in line]
    shared = flags_in("".join(row[0] for row in rows if f"`{command}`" not in row[2]))
    real = set(COMMANDS[command]._option_string_actions) - {"-h", "--help"}
    assert shared <= real <= shared | flags_in(own)


def test_the_reference_has_every_pytest_option():
    real = set()
    group = SimpleNamespace(addoption=lambda name, **_: real.add(name))
    pytest_plugin.pytest_addoption(SimpleNamespace(getgroup=lambda _: group))
    assert real == {x for x in flags_in(PAGES[DOCS / "commands.md"]) if x.startswith("--flowlaw-")}
