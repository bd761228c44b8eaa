"""Prints the CPU time that `well_formed` takes on PageRank, unfolded to two sizes."""

import time

import flowlaw


def pagerank(links):
    def spread(ranks):
        pages = links.join(ranks).values()
        shares = pages.flatMap(lambda x: [(to, x[1] / len(x[0])) for to in x[0]])
        return shares.reduceByKey(lambda a, b: a + b).mapValues(lambda c: 0.15 + 0.85 * c)

    return flowlaw.iterate(spread, 3, links.mapValues(lambda _: 1.0))


if __name__ == "__main__":
    program = flowlaw.capture(pagerank, tuple[int, list[int]])
    program.net().check("well_formed")  # loads Z3
    for rounds in (400, 4000):
        net = program.unfold(rounds)
        start = time.process_time()
        verdict = net.check("well_formed", timeout=120)
        seconds = time.process_time() - start
        print(f"{len(net.transitions):6} transitions  {verdict.status}  {seconds:.2f} s")
