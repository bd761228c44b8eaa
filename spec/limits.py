"""The limits past which flowlaw refuses. Each is far above real use, and docs/limits.md states it.

A bound that costs only a proof, and refuses nothing, stays beside the code that it bounds.
"""

from flowlaw.spec.errors import FlowlawError

FILE_BYTES = 128 * 2**20  # of one file or folder of parts, also once it is decompressed
SAMPLE_BYTES = 2**20  # that a check reads of a sample
LONGEST_SAMPLE_BYTES = 16 * 2**20  # that it reads if no record ends before SAMPLE_BYTES
MEMORY_BYTES = 2 * 2**30  # for one check, beyond what the caller already holds
MOST_STEPS = 20_000  # in a row, from an input to a result
MOST_MUTATED_STEPS = 200  # any two steps may change places, so mutants grow with the square
MOST_RANGE_ROWS = 5_000  # in a checked script, a longer range stands for any of its rows
MOST_LIVE_RECORDS = 10_000  # of an RDD on a real context that a checked function refers to
MOST_PARTITIONS = 1_000_000
MOST_COPIES = 1_000_000  # of transitions in an unfolded net
DEEPEST_TYPE = 48  # of types, and of the records that a type is inferred from
DEEPEST_EXPRESSION = 150  # in a DataFrame or SQL; a chain of AND or OR counts once
LONGEST_QUERY = 2**20  # characters of SQL
DEEPEST_SCRIPT = 48  # in Meteor
DEEPEST_DOCUMENT = 20  # in a data flow for `confluence`


class PastLimit(FlowlawError, MemoryError):
    """A run that grew too large. Like a lack of memory, it is no outcome of the program."""
