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
    pickles_records: bool = False  # in batches, wherever they leave a chain of narrow steps
    hashes_in_workers: bool = False  # by Python's `hash`, which may be an address
    coalesces_by_host: bool = False  # once partitions are stored, and so not by neighbours
    ends_on_stop_iteration: bool = False  # from a function on records, which cuts a partition
    reuses_objects: bool = False  # a function may serve many partitions, and a record many steps
    narrows_ints: bool = False  # a dataset that is known to hold ints takes only 64 bits
    has_event_time: bool = False  # the records of an input may have timestamps
    keeps_order: bool = True  # of the partitions of a dataset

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


SPARK = Dialect(
    "spark",
    wraps_task_errors=True,
    skips_shuffles=True,
    has_hashable_groups=True,
    pickles_records=True,
    hashes_in_workers=True,
    coalesces_by_host=True,
)
BEAM = Dialect(
    "beam",
    has_event_time=True,
    reuses_objects=True,
    narrows_ints=True,
    keeps_order=False,
    merges_lists=True,
    fetch=None,
)
DASK = Dialect(
    "dask",
    collects_by_copying=True,
    ends_on_stop_iteration=True,
    takes_promises=False,
    joins_pairs=False,
    fetch="compute",
    has_element_types=False,
)
FLINK = Dialect(
    "flink",
    takes_promises=False,
    has_event_time=True,
    narrows_ints=True,
    keeps_order=False,
    fetch="execute_and_collect",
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
DIALECTS = {dialect.name: dialect for dialect in (SPARK, BAG, BEAM, DASK, FLINK)}
