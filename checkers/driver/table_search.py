"""Asks the solver for failing rows of tables, and replays what it offers."""

import time
from contextlib import suppress

from flowlaw.checkers.driver.attempts import noted_fault
from flowlaw.checkers.driver.fuzzer import Found
from flowlaw.checkers.driver.solver_search import Searcher
from flowlaw.generators.data.examples import plain_layout
from flowlaw.semantics import sandbox
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import OutOfTime, Unsupported

EXAMPLES_BEFORE_A_PROOF = 100
SIZES, SIZES_OF_ONE_TABLE = (1, 2, 3), (1, 2, 3, 5)
SCHEDULES = 4


class TableSearcher(Searcher):
    def probe(self) -> Found | None:
        """Examples cost little here, and a proof that fails costs much."""
        return self.tester.fuzz(EXAMPLES_BEFORE_A_PROOF, self.tester.share(0.1))

    def exhaust(self) -> Found | None:
        tester, source = self.tester, self.tester.table_source
        assert source is not None
        deadline = tester.share(0.7)
        try:
            with suppress(Unsupported, OutOfTime, RecursionError), sandbox.until(deadline):
                for size in SIZES if len(source.uses.columns) > 1 else SIZES_OF_ONE_TABLE:
                    tester.send("progress", f"searching tables of up to {size} rows")
                    share = time.monotonic() + (deadline - time.monotonic()) * 0.6
                    with suppress(OutOfTime):
                        for rows in self.question.table_candidates(size, share):
                            plain = plain_layout(source.completed(rows))
                            others = [plain_layout([some[::-1] for some in plain.records])]
                            others += [Layout(plain, i + 1) for i in range(SCHEDULES)]
                            if found := tester.first_failing((plain, other) for other in others):
                                return found
        except Exception as error:
            tester.fault = tester.fault or noted_fault("the search", error, deadline)
        return None

    def meet_constraints(self) -> None:
        return
