"""BCF, through cyvcf2."""

import gzip
import threading
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from grstool.core.columns import Array, strings
from grstool.core.errors import InputError
from grstool.core.types import COUNTED, Block, Page, Request, Variants, X
from grstool.core.work import Work
from grstool.formats import fields
from grstool.formats.bgzf import check_end, is_bgzf
from grstool.formats.files import cut_off, file_size, read_at
from grstool.formats.info import QUALITY_KEYS, with_reference_blocks
from grstool.formats.lines import gzip_errors
from grstool.formats.samples import make_samples
from grstool.formats.tabix import find_index, regions_on
from grstool.formats.variants import split_alts
from grstool.kernels.vcf_text import ABSENT

_POSITION_SHIFT, _CONTIG_SHIFT = 10, 42  # a place is contig, position, and rank among that position's records
_VECTOR_END = 0x7F800002  # the NaN that pads a short vector of floats (BCF specification)
_DOSAGE_OF_TYPE = np.array([0, 1, 2, np.nan], np.float32)
Record = tuple[int, Any]  # its place, and cyvcf2's Variant


def is_bcf(path: Path) -> bool:
    file_size(path)
    with gzip_errors(path), (gzip.open if read_at(path, 0, 2) == b"\x1f\x8b" else open)(path, "rb") as file:
        return file.read(3) == b"BCF"


def _calls(record: Any) -> tuple[Array, Array]:
    """GT as a field, and which calls are unphased. ``gt_types`` would merge ALTs and hide ploidy."""
    table = record.genotype.array()
    alleles = table[:, :-1].T.astype(np.float32, order="C")
    alleles[alleles == -2] = ABSENT
    alleles[alleles == -1] = np.nan
    return alleles, table[:, -1] == 0


def _field(record: Any, name: str) -> Array:
    if name == "GT":
        return _calls(record)[0]
    values = record.format(name)
    if values.dtype.kind not in "fi":
        raise fields.RecordError(f"its {name} is stored as text. Declare it as Float in the header")
    if values.dtype.kind == "i":  # the two lowest integers mean missing and padding
        low = values.astype(np.int64) - np.iinfo(np.int32).min
        return np.select([low == 0, low == 1], [np.nan, ABSENT], values).T.astype(np.float32)
    return np.where(values.view(np.uint32) == _VECTOR_END, np.float32(ABSENT), values).T


class BcfSource:
    streamed = sequential = dense = knows_reference = True

    def __init__(self, path: Path, field: str | None, with_quality: bool, work: Work) -> None:
        self.path, self.files, self.used_index = path, [path], False
        self._choice, self._with_quality, self._warn = field, with_quality, work.warn
        self._threads = work.threads if work.threads > 1 else None  # that inflate
        if is_bgzf(path):
            check_end(path)
        file = self._open()
        self.samples = make_samples(path, strings(file.samples))
        self.declared = list(file.seqnames)
        self._contig_number = {name: number for number, name in enumerate(self.declared)}
        self._lock = threading.Lock()
        self._cursor: Iterator[Record] = iter(())

    def _open(self) -> Any:
        import cyvcf2

        cyvcf2.cyvcf2.set_htslib_log_level(0)
        try:
            return cyvcf2.VCF(str(self.path), gts012=True, strict_gt=True, threads=self._threads)
        except Exception as error:  # cyvcf2 raises plain Exception
            raise cut_off(self.path, error) from None

    def _records(self, regions: Array | None = None) -> Iterator[Record]:
        file, seen = self._open(), dict[int, int]()
        queries = [(file, 0)]
        if regions is not None:
            spans = [(name, *span) for name in self.declared for span in regions_on(name, regions)]
            queries = (
                (file(f"{name}:{first}-{last}"), before[2] if before[0] == name else 0)
                for before, (name, first, last) in zip([("", 0, 0), *spans], spans)
            )  # type: ignore[assignment]
        try:
            for records, given in queries:
                for record in records:
                    if given < record.POS:  # a long record may overlap the region before, too
                        site = self._contig_number[record.CHROM] << _CONTIG_SHIFT | record.POS << _POSITION_SHIFT
                        seen = seen if site in seen else {}
                        seen[site] = seen.get(site, -1) + 1
                        yield site | seen[site], record
        except Exception as error:
            raise cut_off(self.path, error) from None

    def pages(self, request: Request) -> Iterator[Callable[[], Page]]:
        index = None
        if request.regions is not None:
            index, unfit = find_index(self.path)
            if unfit:
                self._warn(f"{unfit} does not fit {self.path}, so the whole file was read. Index it again.")
        self.used_index = index is not None
        if index:
            self.declared = [name for name, contig in zip(self._contig_number, index.contigs) if contig.chunks]
        records, turn = self._records(request.regions if index else None), 0
        while batch := list(islice(records, max(1, min(4096, (2 << 20) // len(self.samples))))):
            if turn % request.shard.total == request.shard.number - 1:
                yield partial(self._page, batch, request)
            turn += 1

    def _page(self, batch: list[Record], request: Request) -> Page:
        records = [record for _, record in batch]
        quality = np.array([self._quality(record) for record in records]) if self._with_quality else None
        variants = split_alts(
            strings([record.CHROM for record in records]),
            np.array([record.POS for record in records]),
            strings([record.ID or "." for record in records]),
            strings([",".join(record.ALT) or "." for record in records]),
            strings([record.REF for record in records]),
            np.array([place for place, _ in batch]),
            quality,
        )
        by_place, end = dict(batch), np.zeros(len(variants))
        for row in np.flatnonzero((variants.alleles[:, COUNTED] == 0) & (variants.alt_number == 1)):
            end[row] = by_place[variants.place[row]].INFO.get("END", 0)
        return Page(with_reference_blocks(variants, end, request), partial(self._decode, by_place), 0.0)

    @staticmethod
    def _quality(record: Any) -> float:
        found = [value for key in QUALITY_KEYS if (value := record.INFO.get(key)) is not None]
        return float(np.ravel(found[0])[0]) if found else np.nan

    def _decode_common(self, record: Any, out: Array) -> bool:
        """A diploid record of one ALT on an autosome, for which ``gt_types`` is right, and quicker."""
        if "GT" not in record.FORMAT or len(record.ALT) != 1:
            return False
        field = fields.choose_field(record.FORMAT, self._choice)
        if field == "GT" and record.ploidy == 2:
            _DOSAGE_OF_TYPE.take(record.gt_types, out=out, mode="clip")
            return True
        if field == "DS" and (dosage := record.format("DS")).dtype == np.float32 and dosage.shape[1] == 1:
            out[:] = dosage[:, 0]
            if len(gaps := np.flatnonzero(np.isnan(out))):
                out[gaps] = _DOSAGE_OF_TYPE[record.gt_types[gaps]]
            low, high = np.fmin.reduce(out), np.fmax.reduce(out)
            return low >= 0 and high <= 2 and (high > 1 or record.ploidy == 2)  # asking for ploidy is slow
        return False

    def _decode(self, by_place: dict[int, Any], variants: Variants) -> Block:
        out = np.empty((len(variants), len(self.samples)), np.float32)
        haploid = np.zeros(out.shape, bool)
        for row, place in enumerate(variants.place.tolist()):
            record = by_place[place]
            if variants.chrom_code[row] < X and self._decode_common(record, out[row]):
                continue
            allele = variants.alt_number[row], max(1, len(record.ALT)), variants.chrom_code[row]
            try:
                out[row], haploid[row] = fields.record_dosage(
                    partial(_field, record), record.FORMAT, self._choice, *allele
                )
            except fields.RecordError as fault:
                raise InputError(f"{self.path}, record {record.CHROM}:{record.POS}: {fault}.") from None
        return Block(out, len(self.samples), haploid if haploid.any() else None)

    def _revisit(self, variants: Variants) -> dict[int, Any]:
        wanted = set(variants.place.tolist())
        if self.used_index:
            sites = np.unique(variants.site)
            return {place: record for place, record in self._records(np.c_[sites, sites]) if place in wanted}
        found: dict[int, Any] = {}
        with self._lock:
            for _ in range(2):  # from where the last call stopped, then from the start
                for place, record in self._cursor:
                    if place in wanted:
                        found[place] = record
                        if len(found) == len(wanted):
                            return found
                self._cursor = self._records()
        raise cut_off(self.path, "it changed while it was read")

    def read(self, variants: Variants) -> Block:
        return self._decode(self._revisit(variants), variants)

    def haplotypes(self, variants: Variants) -> Array | None:
        by_place, found = self._revisit(variants), []
        for place, alt in zip(variants.place.tolist(), variants.alt_number):
            record = by_place[place]
            copies = fields.phased_copies(*_calls(record), alt) if "GT" in record.FORMAT else None
            if copies is None:
                return None
            found.append(copies)
        return np.stack(found)
