"""Random numbers addressed by position, so that no draw depends on threads or partitions."""

from numba import uint64

from adastack._jit.decorators import inlined


@inlined
def uniform(seed: int, position: int) -> float:
    """The number in [0, 1) at `position` of the SplitMix64 stream that starts at `seed`."""
    bits = uint64(seed) + uint64(position + 1) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return (bits >> uint64(11)) * 2.0**-53
