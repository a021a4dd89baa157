"""PLINK 2 filesets, through pgenlib."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pgenlib

from grstool.core.columns import Array
from grstool.core.errors import InputError
from grstool.core.types import Block, Page, Request, Variants
from grstool.formats.blocks import packed_width
from grstool.formats.files import beside, file_size, read_at
from grstool.formats.samples import read_pedigree
from grstool.formats.variant_table import variant_batches
from grstool.kernels.dense import negatives_to_missing
from grstool.kernels.packed import pack_calls

_CACHE_BYTES = 800 << 10  # unpacked calls are packed again while still in the cache
_VARIANTS_A_BLOCK = 1 << 16
_MODES_WITH_FLAGS = (2, 3, 4, 0x10, 0x11)
_DOSAGE_BITS = 0x60


def _has_dosages(path: Path, n_variants: int) -> bool:
    """From the record types in the header (pgen specification), which pgenlib does not show."""
    header = read_at(path, 0, 12)
    if header[2] in (1, 2):
        return False
    if header[2] not in (0x10, 0x11) or header[11] & 15 > 7:
        return True
    control = header[11]
    if control & 15 < 4:  # four-bit record types have no room for dosages
        return False
    at = 12 + 8 * -(-n_variants // _VARIANTS_A_BLOCK)
    for first in range(0, n_variants, _VARIANTS_A_BLOCK):
        count = min(_VARIANTS_A_BLOCK, n_variants - first)
        if (np.frombuffer(read_at(path, at, count), np.uint8) & _DOSAGE_BITS).any():
            return True
        at += count * (2 + (control & 3) + (control >> 4 & 3)) + (-(-count // 8) if control >> 6 == 3 else 0)
    return False


class PgenSource:
    streamed = sequential = dense = used_index = False

    def __init__(self, prefix: str, with_quality: bool = False) -> None:
        self.path, self._psam = Path(prefix + ".pgen"), beside(prefix, ".psam", ".fam")
        self._pvar = beside(prefix, ".pvar", ".pvar.zst", ".pvar.gz", ".bim")
        self.files = [self.path, self._pvar, self._psam]
        self.declared: list[str] = []
        for path in self.files:
            file_size(path)
        self.samples = read_pedigree(self._psam)
        header = read_at(self.path, 0, 12)  # a fileset made from a .bed has only provisional REF alleles
        self.knows_reference = len(header) == 12 and header[2] in _MODES_WITH_FLAGS and header[11] >> 6 == 1
        self._with_quality = with_quality
        self._n_variants = 0
        self._extra_alts: list[Array] = []
        self._local = threading.local()

    def pages(self, request: Request) -> Iterator[Callable[[], Page]]:
        stated = int.from_bytes(read_at(self.path, 3, 4), "little")
        self._extra_alts = []
        for load, count in variant_batches(self._pvar, self._with_quality):
            variants, self._n_variants = load(), count
            self._extra_alts.append(variants.place[variants.alt_number > 1])
            yield partial(Page, variants, self.read, min(1, self._n_variants / max(1, stated)))
        with self._reader() as reader:  # a cut-off file is refused even if its lost end is not wanted
            reader.read(self._n_variants - 1, np.empty(len(self.samples), np.int8))
        self.dense = _has_dosages(self.path, self._n_variants)

    @contextmanager
    def _reader(self) -> Iterator[pgenlib.PgenReader]:
        """This thread's reader. Without allele offsets, pgenlib adds up all the ALTs of a site."""
        try:
            if not hasattr(self._local, "reader"):
                extra, offsets = np.concatenate(self._extra_alts), None
                if len(extra):
                    alleles = 2 + np.bincount(extra, minlength=self._n_variants)
                    offsets = np.concatenate([[0], np.cumsum(alleles)]).astype(np.uintp)
                self._local.reader = pgenlib.PgenReader(
                    bytes(self.path), len(self.samples), self._n_variants, allele_idx_offsets=offsets
                )
            yield self._local.reader
        except RuntimeError as error:
            detail = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
            raise InputError(
                f"{self.path} is cut off, or does not fit the {self._n_variants:,} variants of {self._pvar} and the "
                f"{len(self.samples):,} people of {self._psam} ({' '.join(detail.split())}). Copy all three again."
            ) from None

    def read(self, variants: Variants) -> Block:
        n_samples, places = len(self.samples), variants.place.astype(np.uint32)
        step = max(1, _CACHE_BYTES // (n_samples * (4 if self.dense else 1)))
        edges = np.union1d(np.arange(0, len(places), step), np.flatnonzero(np.diff(variants.alt_number)) + 1).tolist()
        if self.dense:
            out = np.empty((len(places), n_samples), np.float32)
        else:
            out = np.empty((len(places), packed_width(n_samples)), np.uint8)
            calls = np.empty((min(step, len(places)), n_samples), np.int8)
        with self._reader() as reader:
            for first, stop in zip(edges, [*edges[1:], len(places)]):
                allele = int(variants.alt_number[first])
                if self.dense:  # calls are missing where a dosage is uncertain, so dosages come first
                    reader.read_dosages_list(places[first:stop], out[first:stop], allele)
                    negatives_to_missing(out[first:stop])
                else:
                    reader.read_list(places[first:stop], calls[: stop - first], allele)
                    pack_calls(calls[: stop - first], out[first:stop])
        return Block(out, n_samples)

    def haplotypes(self, variants: Variants) -> Array | None:
        out = np.empty((len(variants), len(self.samples), 2), np.int8)
        alleles, phased = np.empty(2 * len(self.samples), np.int32), np.empty(len(self.samples), np.uint8)
        with self._reader() as reader:
            for row, (place, alt) in enumerate(zip(variants.place, variants.alt_number)):
                reader.read_alleles_and_phasepresent(place, alleles, phased)
                pairs = alleles.reshape(-1, 2)
                if ((pairs[:, 0] != pairs[:, 1]) & (phased == 0)).any():
                    return None
                out[row] = np.where(pairs < 0, -1, pairs == alt)
        return out
