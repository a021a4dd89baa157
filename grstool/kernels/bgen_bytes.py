"""Dosages from the common shape of a BGEN layout 2 block: diploid, two alleles, 8 or 16 bits."""

import numpy as np

from grstool.core.columns import Array
from grstool.kernels.jit import kernel


@kernel
def decode_probabilities(stored: Array, ploidy: Array, phased: bool, top: int, out: Array) -> bool:
    """Copies of the second allele, from two stored integers a sample. False if they sum past ``top``."""
    factor, over = np.int32(1 if phased else 2), np.int32(0)
    for sample in range(out.size):
        first, second = np.int32(stored[2 * sample]), np.int32(stored[2 * sample + 1])
        missing = ploidy[sample] > 127
        over = np.int32(over | ((np.int32(first + second) > np.int32(top)) & (not missing)))
        dosage = np.float32(np.int32(2 * top - factor * first - second)) / np.float32(top)
        out[sample] = np.float32(np.nan) if missing else dosage
    return phased or bool(over == 0)
