"""Delta iteration: a declared loop whose state is a keyed solution and a workset."""

from collections.abc import Callable
from typing import Any, NoReturn

from flowlaw.spec.errors import FlowlawError, Refused, caller_location
from flowlaw.spec.frontends.bag.operators import Bag
from flowlaw.spec.frontends.dataset import Dataset, iterate_while, lowering
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.ir import plan


def iterate_delta(step: Callable[[Any, Any], Any], n: int, solution: Any, workset: Any) -> Any:
    """Return `solution` after at most `n` rounds, or once `workset` is empty.

    `step(solution, workset)` returns a delta and the next workset. Each (key, value) of the delta
    replaces the solution's record with that key, or is inserted. It works on real RDDs too.
    """
    if not (_is_keyed(solution) and _is_keyed(workset)):
        _reject(solution, "iterate_delta needs RDDs or flowlaw.Bags as its solution and workset")

    def one_round(state: tuple[Any, Any]) -> tuple[Any, Any]:
        result = step(state[0], state[1])
        is_pair = isinstance(result, tuple) and len(result) == 2
        if not (is_pair and _is_keyed(result[0]) and _is_keyed(result[1])):
            _reject(solution, "the step of iterate_delta must return (delta, next workset)")
        return _updated(state[0], result[0]), result[1]

    return iterate_while(one_round, has_work, n, (solution, workset))[0]


def has_work(state: tuple[Any, Any]) -> Any:
    # `isEmpty` stops early, so the layout would decide whether a faulty record raises.
    return state[1].count() > 0


def _updated(solution: Any, delta: Any) -> Any:
    """Keep the number of partitions, which a plain `cogroup` would raise in every round."""
    if isinstance(solution, Dataset):
        return replace_or_insert(solution, delta)
    return solution.cogroup(delta, solution.getNumPartitions() or None).flatMap(latest)


@lowering
def replace_or_insert(solution: Any, delta: Any) -> Any:
    old, step = solution._plan(), solution._step
    shuffle = plan.Shuffle(solution._session.backend.partition_count(old) or None)
    grouped = plan.CoGroup(old, delta._plan(), shuffle, step=step)
    return solution._derive(plan.FlatMap(grouped, latest, step=step))


def latest(entry: Any) -> list[Any]:
    """Return the records of one key. Of several in the delta, the last to arrive wins."""
    key, (olds, news) = entry
    if len(news) > 0:
        return [(key, list(news)[-1])]
    return [(key, old) for old in olds]


def _is_keyed(data: Any) -> bool:
    return isinstance(data, (Bag, RDD)) or hasattr(data, "cogroup")


def _reject(solution: Any, message: str) -> NoReturn:
    if isinstance(solution, Dataset):
        raise Refused(message)
    raise FlowlawError(message, caller_location())
