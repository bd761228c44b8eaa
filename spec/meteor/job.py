"""A Meteor script as a program: each `read` is an input, and what it writes is the outcome."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from flowlaw.spec.inputs import Input
from flowlaw.spec.program import Job


def is_script(program: object) -> bool:
    return isinstance(program, str | os.PathLike) and Path(program).suffix.lower() == ".meteor"


class MeteorJob(Job):
    def __init__(self, path: str | os.PathLike[str]) -> None:
        from flowlaw.spec.meteor.compiler import Compiler  # loads lark

        compiler = Compiler(Path(path).absolute())
        super().__init__(compiler.function(), "spark")
        self.name = Path(path).name
        self._reads, self._writes = list(compiler.reads.values()), list(compiler.writes)

    def inputs(self, given: Sequence[Any]) -> tuple[Input, ...]:
        return super().inputs(given) if given else tuple(x.as_input() for x in self._reads)

    def data(self) -> list[list[Any]]:
        """Return the records of each file that the script reads."""
        return [file.records() for file in self._reads]

    def outputs(self, result: Any) -> dict[Path, str]:
        """Return the text of each file that the script writes, given the result of a run."""
        is_one = len(self._writes) == 1
        return {x.path: x.text(result if is_one else result[x.name]) for x in self._writes}
