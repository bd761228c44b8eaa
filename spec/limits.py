"""The limits past which flowlaw refuses. Each is far above real use, and docs/limits.md states it.

A bound that costs only a proof, and refuses nothing, stays beside the code that it bounds.
"""

MEMORY_BYTES = 2 * 2**30  # for one check, beyond what the caller already holds
MOST_STEPS = 100_000  # in one run of a program
MOST_COPIES = 1_000_000  # of places and transitions in an unfolded net
DEEPEST_TYPE = 48
DEEPEST_FILE = 48
