"""Convert between the two encodings of a block, and count its alleles."""

import numpy as np

from grstool.core.columns import Array
from grstool.core.types import Block
from grstool.kernels import dense, packed

_DOSAGE_OF_CODE = np.array([2, np.nan, 1, 0], np.float32)
_DOSAGES_OF_BYTE = _DOSAGE_OF_CODE[(np.arange(256)[:, None] >> np.arange(0, 8, 2)) & 3]


def packed_width(n_samples: int) -> int:
    return (n_samples + 3) // 4


def pack(calls: Array) -> Array:
    """int8 counts (variants, samples), negative for missing, as .bed rows."""
    out = np.empty((len(calls), packed_width(calls.shape[1])), np.uint8)
    packed.pack_calls(np.ascontiguousarray(calls), out)
    return out


def hard_calls(dosage: Array) -> Array:
    """The nearest whole count, halves to even, as int8 with -1 for missing."""
    return np.rint(np.fmax(dosage, -1)).astype(np.int8)


def dosages(block: Block, rows: Array | slice = slice(None), samples: Array | None = None) -> Array:
    """A float32 copy of some of a block, with NaN for missing."""
    data = block.data[rows]
    if not block.packed:
        return data.copy() if samples is None else data.take(samples, axis=1)
    if samples is not None:
        return dosages(select(Block(data, block.n_samples), samples))
    whole = _DOSAGES_OF_BYTE.take(data, axis=0).reshape(len(data), 4 * data.shape[1])
    return np.ascontiguousarray(whole[:, : block.n_samples])


def as_calls(block: Block) -> Array:
    """int8 (variants, samples), with -1 for missing. Dosages are rounded."""
    if not block.packed:
        return hard_calls(block.data)
    whole = hard_calls(_DOSAGES_OF_BYTE).view(np.uint32)[:, 0].take(block.data).view(np.int8)
    return np.ascontiguousarray(whole[:, : block.n_samples])


def select(block: Block, samples: Array) -> Block:
    """The block of just these samples, in their order."""
    haploid = None if block.haploid is None else block.haploid.take(samples, axis=1)
    if not block.packed:
        return Block(block.data.take(samples, axis=1), len(samples), haploid)
    out = np.empty((len(block.data), packed_width(len(samples))), np.uint8)
    packed.select_packed(np.ascontiguousarray(block.data), np.resize(samples, 4 * out.shape[1]).astype(np.uint32), out)
    return Block(out, len(samples), haploid)


def compact(block: Block) -> Block:
    """Packed, if it holds only hard calls."""
    if block.packed:
        return block
    calls = hard_calls(block.data)
    return Block(pack(calls), block.n_samples) if ((calls == block.data) | (calls < 0)).all() else block


def sample_bits(kept: Array) -> Array:
    """Words with the low bit of each kept sample's code set, and one more for a row's ragged end."""
    bits = np.zeros((packed_width(len(kept)) // 8 + 1) * 64, bool)
    bits[: 2 * len(kept) : 2] = kept
    return np.packbits(bits, bitorder="little").view(np.uint64)


class AlleleCounter:
    """Counts alleles over a fixed choice of a file's samples."""

    def __init__(self, kept: Array) -> None:
        self._n_kept, self._kept_bits = int(kept.sum()), sample_bits(kept)
        self._kept = np.where(kept, np.float32(1), np.float32(np.nan))

    def __call__(self, block: Block) -> tuple[Array, Array]:
        """Each variant's summed dosage, and its number of calls."""
        alleles, called = np.empty(len(block.data)), np.empty(len(block.data), np.int64)
        if block.packed:
            packed.count_packed(block.data, self._kept_bits, self._n_kept, alleles, called)
        else:
            dense.count_dense(block.data, self._kept, alleles, called)
        return alleles, called
