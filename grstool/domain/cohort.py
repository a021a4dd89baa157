"""Several genotype files as one cohort: people joined by ID, and the filters on people and variants."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from grstool.core.columns import Array, distinct_sorted, is_among, strings
from grstool.core.errors import InputError, UsageError, some
from grstool.core.settings import Filters
from grstool.core.types import PAR, Block, Samples, Source, Variants, X
from grstool.core.work import Work
from grstool.formats.blocks import select
from grstool.formats.people_table import read_sexes
from grstool.formats.samples import kept_people, locate
from grstool.formats.sources import open_sources
from grstool.formats.text import read_words
from grstool.formats.variants import chromosome_code, id_keys


@dataclass(frozen=True)
class VariantFilter:
    extract: Array | None  # sorted ID keys
    exclude: Array | None
    chromosomes: list[int] | None
    without_x: bool
    min_info: float | None

    def leaves_out(self, variants: Variants) -> Array:
        code = variants.chrom_code
        out = (code == X) & self.without_x
        if self.chromosomes is not None:
            out |= ~np.isin(code, [0, *self.chromosomes])
        for listed, wanted in ((self.extract, True), (self.exclude, False)):
            if listed is not None:
                keys, owner = id_keys(variants.id)
                named = np.zeros(len(variants), bool)
                named[owner[is_among(keys, listed)]] = True
                out |= named != wanted
        return out

    def too_poor(self, variants: Variants) -> Array:
        return variants.quality < np.float32(-np.inf if self.min_info is None else self.min_info)

    def passes(self, variants: Variants) -> Array:
        return ~self.leaves_out(variants) & ~self.too_poor(variants)


NO_FILTER = VariantFilter(None, None, None, False, None)


def _chromosomes(lists: tuple[str, ...]) -> list[int]:
    codes: list[int] = []
    for word in re.split(r"[,\s]+", re.sub(r"\s*-\s*", "-", ",".join(lists)).strip(", ")):
        ends = [chromosome_code(end) for end in word.split("-")]
        if len(ends) == 2 and 0 < ends[0] <= ends[1] <= 26:
            codes += range(ends[0], ends[1] + 1)
        elif len(ends) == 1 and ends[0]:
            codes += ends
        else:
            raise UsageError(f"--chr {word} is no chromosome or range. Write it as in --chr 1-22,X.")
    return codes + [PAR] * (X in codes)


def listed_ids(paths: Iterable[str | Path]) -> Array | None:
    keys = [id_keys(read_words(Path(path)))[0] for path in paths]
    return distinct_sorted(np.concatenate(keys)) if keys else None


def _variant_filter(options: Filters) -> VariantFilter:
    chromosomes = _chromosomes(options.chr) if options.chr else None
    without_x = getattr(options, "xchr_model", 2) == 0
    return VariantFilter(
        listed_ids(options.extract), listed_ids(options.exclude), chromosomes, without_x, options.min_info
    )


@dataclass(frozen=True)
class Cohort:
    sources: list[Source]
    orders: list[Array]  # for each file, where it holds each of the cohort's people
    samples: Samples
    filter: VariantFilter

    @classmethod
    def of(cls, source: Source) -> "Cohort":
        return cls([source], [np.arange(len(source.samples))], source.samples, NO_FILTER)

    def read(self, variants: Variants) -> Block:
        """The cohort's genotypes at variants of one file."""
        file = variants.file[0]
        return self.chosen(file, self.sources[file].read(variants))

    def chosen(self, file: int, block: Block) -> Block:
        return block if self.is_whole(file) else select(block, self.orders[file])

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(path for source in self.sources for path in source.files))

    def is_whole(self, file: int) -> bool:
        """Whether a file holds just the cohort's people, in their order."""
        order = self.orders[file]
        return len(order) == len(self.sources[file].samples) and bool((np.diff(order) == 1).all())


def _same_people(left: Samples, right: Samples) -> bool:
    return left.iid.equals(right.iid) and left.fid.equals(right.fid)


def _join(people: Samples, first: Source, source: Source, kept: Array) -> Array:
    theirs = source.samples[kept]
    rows = locate(people.fid, people.iid, theirs.fid, theirs.iid, source.path)
    if (rows < 0).any() or len(theirs) != len(people):
        extra = np.setdiff1d(np.arange(len(theirs)), rows)
        odd = strings(people.iid.filter(rows < 0).to_pylist()[:5] + theirs.iid.take(extra[:5]).to_pylist())
        raise InputError(
            f"{first.path} and {source.path} hold different people: {len(people):,} and {len(theirs):,}, with "
            f"{(rows >= 0).sum():,} in common (not {some(odd)}). List those to score with --keep."
        )
    return kept[rows]


def open_cohort(options: Filters, work: Work) -> Cohort:
    sources = open_sources(options, work)
    first = sources[0]
    orders = [kept_people(first.samples, options, work.warn)]
    people = first.samples[orders[0]]
    sex = people.sex
    for source in sources[1:]:
        same = _same_people(first.samples, source.samples)
        orders.append(
            orders[0] if same else _join(people, first, source, kept_people(source.samples, options, work.warn))
        )
        sex = np.where(sex == 0, source.samples.sex[orders[-1]], sex)
    if options.update_sex:
        given = read_sexes(options.update_sex, people)
        sex = np.where(given == 0, sex, given)
    return Cohort(sources, orders, replace(people, sex=sex), _variant_filter(options))
