"""SplitMix64 (Steele, Lea and Flood, 2014): a generator whose state is a record's `random` field.

Eight bytes of state give every game a stream of its own that copies and saves with the game.
"""

import numpy as np

from snake_env.codes import Record
from snake_env.jit import inlined


@inlined
def _next_bits(owner: Record) -> np.uint64:
    # The ufuncs wrap round in silence, where NumPy's operators would warn in plain Python.
    bits: np.uint64 = np.add(owner.random, np.uint64(0x9E3779B97F4A7C15))
    owner.random = bits
    bits = np.multiply(bits ^ (bits >> np.uint64(30)), np.uint64(0xBF58476D1CE4E5B9))
    bits = np.multiply(bits ^ (bits >> np.uint64(27)), np.uint64(0x94D049BB133111EB))
    return np.uint64(bits ^ (bits >> np.uint64(31)))


@inlined
def random_below(owner: Record, bound: int) -> int:
    return int(np.int64(((_next_bits(owner) >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)))
