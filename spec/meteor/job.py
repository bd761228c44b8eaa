"""A Meteor script as a program: each `read` is an input, and what it writes is the outcome."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.samples import TableReader
from flowlaw.spec.jobs.job import Job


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
        if given:
            return super().inputs(given)
        return tuple(file.as_input() for file in self._reads)

    def record_hint(self, index: int) -> Any:
        """A file that is given in place of the script's own is read as that one would be."""
        file = self._reads[index]
        return TableReader(file.csv_records) if file.is_csv else dict

    def check_count(self, count: int) -> None:
        if count != len(self._reads):
            names = ", ".join(file.name for file in self._reads) or "no file"
            given = "1 input was" if count == 1 else f"{count} inputs were"
            raise FlowlawError(f"{self.name} reads {names}, but {given} given")

    def data(self) -> list[list[Any]]:
        """Return the records of each file that the script reads."""
        return [file.records() for file in self._reads]

    def outputs(self, result: Any) -> dict[Path, str]:
        """Return the text of each file that the script writes, given the result of a run."""
        is_one = len(self._writes) == 1
        return {x.path: x.text(result if is_one else result[x.name]) for x in self._writes}


def require_alike_files(jobs: Sequence[Job]) -> None:
    """Refuse scripts that treat one file differently, since only their functions are compared."""
    scripts = [job for job in jobs if isinstance(job, MeteorJob)]
    for a, b in itertools.combinations(scripts, 2):
        for first, second in (a._reads, b._reads), (a._writes, b._writes):
            for file in second:
                forms = {(x.is_csv, x.columns) for x in first if x.name == file.name}
                if forms and (file.is_csv, file.columns) not in forms:
                    cause = f"{a.name} gives {file.name} another format or other columns"
                    raise FlowlawError(f"{cause}, so the two cannot be compared", file.where)
        names = [file.name for file in a._reads]
        for file, counterpart in zip(b._reads, names, strict=False):
            if file.name in names and file.name != counterpart:
                advice = "Inputs go by position, so read the files in one order"
                raise FlowlawError(f"{a.name} reads {counterpart} here. {advice}", file.where)
