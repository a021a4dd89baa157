"""The one fate of each weight row, once the whole cohort has been matched."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grstool.core.columns import Array, masked
from grstool.core.types import PAR, Variants, X
from grstool.core.weights import OTHER_IS_REF, Fate, Weights, is_counted, is_covered, is_filled, is_read
from grstool.core.work import Work
from grstool.domain.coverage import Tally, tally
from grstool.domain.job import Job
from grstool.domain.links import Links
from grstool.domain.matching import Match
from grstool.domain.scan import Survey

_DENSE_CHROMOSOME = 1000  # with this many records a chromosome, one that has none was left out of the file


@dataclass(frozen=True, eq=False)
class Outcome:
    """What became of each row: ``weights`` has the final fates, and the frequencies that filled its gaps."""

    weights: Weights
    found: Variants
    variant: Array  # of each row among those found, fitting or not; -1 for none
    swap: Array
    survey: Survey

    @cached_property
    def counts(self) -> Tally:
        return tally(self.weights, self.weights.rows.fate)


def _sequenced_chromosomes(survey: Survey) -> list[int]:
    sparse = not survey.indexed and survey.n_variants < _DENSE_CHROMOSOME * max(1, len(survey.chromosomes))
    codes = [*survey.chromosomes, *(survey.declared if sparse else ())]
    return codes + [PAR] * (X in codes)


def first_fates(job: Job, match: Match, found: Variants, survey: Survey, work: Work) -> Outcome:
    """The fates that need no genotypes."""
    weights = job.model.weights
    fate, reference = weights.rows.fate.copy(), weights.rows.reference.copy()
    variant, swap = np.full(len(weights), -1, np.int32), np.zeros(len(weights), bool)

    def note(run: slice) -> None:
        best = match.best[run]
        fate[best.row], variant[best.row], swap[best.row] = best.fate, best.variant, best.swap

    work.in_runs(note, len(match.best))
    reference[fate == Fate.TAKEN_AS_REF] = OTHER_IS_REF
    unmatched = (fate == Fate.ABSENT) | (fate == Fate.OTHER_ALLELES)
    if job.filter.leaves_some_out:
        rows = np.flatnonzero(unmatched | ((variant < 0) & is_counted(fate)))
        fate[rows[job.filter.leaves_out(weights.variants[rows])]] = Fate.FILTERED
    if job.rules.absent_as_ref:
        unmatched &= (fate != Fate.FILTERED) & (weights.variants.site != 0)
        unmatched &= np.isin(weights.variants.chrom_code, _sequenced_chromosomes(survey))
        fate[unmatched] = np.where(reference[unmatched] == 0, Fate.REF_UNKNOWN, Fate.TAKEN_AS_REF)
    return Outcome(weights.with_rows(fate=fate, reference=reference), found, variant, swap, survey)


def turns_of(job: Job, links: Links) -> Array:
    turn = links.turns(job.model.weights.rows.frequency)
    # Leaving out a tag would lose its haplotype, and these tables are on the forward strand.
    return np.where(turn == 0, 1, turn) if job.model.diplotype else turn


def with_strands(job: Job, outcome: Outcome, links: Links, work: Work) -> Outcome:
    """Settle the A/T and C/G SNPs by the frequencies now read, and note what fills each row's gaps."""
    fate = outcome.weights.rows.fate.copy()
    swap = outcome.swap.copy()
    frequency = np.empty(len(fate))
    work.in_runs(lambda run: frequency[run].fill(np.nan), len(fate))

    def note(some: Links) -> None:
        row, turn = masked(some.row, some.lead), turns_of(job, some)
        fate[row[turn < 0]], fate[row[turn == 0]] = Fate.FLIPPED, Fate.AMBIGUOUS_STRAND
        swap[row[turn < 0]] ^= True
        frequency[row] = job.valuer.fill_frequency(some, outcome.found, turn)

    work.in_runs(lambda run: note(links.groups_in(run)), len(links))
    if job.model.frozen or job.model.learned:  # a gap would shift everyone against the model's own cohort
        fate[(fate == Fate.AMBIGUOUS_STRAND) & job.matcher.open] = Fate.STRAND_UNKNOWN
    absent = np.flatnonzero(is_filled(fate) | (fate == Fate.TAKEN_AS_REF))
    frequency[absent] = job.valuer.absent_frequency(absent)
    frequency[~is_covered(fate) & ~is_filled(fate)] = np.nan
    return replace(outcome, weights=outcome.weights.with_rows(fate=fate, frequency=frequency), swap=swap)


def with_dependents(job: Job, outcome: Outcome) -> Outcome:
    """Rows that others stand in for, and products, whose fate is their worst member's."""
    weights, stand_ins = outcome.weights, job.model.stand_ins
    if not len(stand_ins) and not weights.products:
        return outcome
    fate, remarks = weights.rows.fate.copy(), dict(weights.remarks)
    gap = is_filled(fate) | (fate == Fate.AMBIGUOUS_STRAND) | (fate == Fate.SEVERAL_FIT)
    usable = gap[stand_ins.target] & is_covered(fate[stand_ins.proxy])
    for target, proxy in zip(stand_ins.target[usable][::-1].tolist(), stand_ins.proxy[usable][::-1]):
        fate[target] = Fate.STAND_IN
        remarks[target] = f"replaced by {weights.variants.describe(proxy)}"
    for product in weights.products:
        members = fate[list(product.members)]
        fate[product.row] = Fate.MATCHED if is_read(members).all() else members.max()
    return replace(outcome, weights=replace(weights.with_rows(fate=fate), remarks=remarks))
