"""A scale in twelve bits: steps of a fourteenth of an octave, over the whole range of float32."""

import numpy as np

from mimolink.core.compiled import compiled

SCALE_BITS = 12
LARGEST_CODE = 2**SCALE_BITS - 1
STEPS = 14
CODE_OF_ONE = 2148


@compiled
def scale_of(code: int) -> float:
    """Code 0 stands for silence."""
    return float(2.0 ** ((code - CODE_OF_ONE) / STEPS)) if code else 0.0


@compiled
def code_of(scale: float) -> int:
    if not scale > 0:
        return 0
    return int(min(max(CODE_OF_ONE + round(STEPS * np.log2(scale)), 1), LARGEST_CODE))
