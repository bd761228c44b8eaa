"""How engines differ. A front end has one `Dialect`, and backends read it in place of its name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    name: str

    # What a plan means
    wraps_task_errors: bool = False  # the driver sees another class than the task raised
    skips_shuffles: bool = False  # where keys are in place, or there is one partition
    adds_up_partitions: bool = True  # a join has as many as its two sides together
    has_hashable_groups: bool = False  # elsewhere a group may be a list
    collects_by_copying: bool = False  # as `list(bag)` does, which is known only by its records

    # What its methods do
    takes_promises: bool = True  # `preservesPartitioning` is read, and not passed on
    intersects_bags: bool = False  # `intersection` keeps duplicates, and `subtract` reads records
    joins_pairs: bool = True  # and not records, by functions that give their keys
    pads_with_lists: bool = False  # an outer join gives [] or [value], and not None or the value
    merges_lists: bool = False  # a combining function takes a list, and not two values

    # How its programs are written
    inner_join: str = "join"
    direction: tuple[str, bool] = ("ascending", True)  # the keyword of a sort, and its default
    fetch: str | None = "collect"  # the method that brings a dataset to the driver
    has_element_types: bool = True  # in annotations


SPARK = Dialect("spark", wraps_task_errors=True, skips_shuffles=True, has_hashable_groups=True)
BEAM = Dialect("beam", merges_lists=True, fetch=None)
DASK = Dialect(
    "dask",
    collects_by_copying=True,
    takes_promises=False,
    joins_pairs=False,
    fetch="compute",
    has_element_types=False,
)
BAG = Dialect(
    "bag",
    adds_up_partitions=False,
    has_hashable_groups=True,
    intersects_bags=True,
    pads_with_lists=True,
    inner_join="innerJoin",
    direction=("desc", False),
)
DIALECTS = {dialect.name: dialect for dialect in (SPARK, BAG, BEAM, DASK)}
