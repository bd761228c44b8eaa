"""Every example in the manual runs, and prints what the manual says."""

import re
import shlex
from pathlib import Path

import pytest

from flowlaw.generators.programs import compiled

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [
        pytest.param(text, id=f"{page.name}-{number}")
        for page in PAGES
        for number, text in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)
        )
    ]


@pytest.mark.parametrize("source", blocks("python"))
def test_python_examples(source):
    tests = re.findall(r"^def (test_\w+)", source, re.M)
    assert tests
    for name in tests:
        compiled(source, name)()


@pytest.mark.parametrize("session", blocks("console"))
def test_console_examples(session, flowlaw_cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    for command, expected in re.findall(r"^\$ flowlaw (.*)\n((?:[^$].*\n)*)", session, re.M):
        assert flowlaw_cli(*shlex.split(command))[1] == expected
