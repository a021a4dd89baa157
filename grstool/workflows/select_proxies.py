"""grstool select-proxies"""

import numpy as np

from grstool.core import commands
from grstool.core.columns import mixed
from grstool.core.errors import some
from grstool.core.weights import is_read
from grstool.domain.cohort import open_cohort
from grstool.domain.fitting.reference import score_variants, scoring_rows
from grstool.domain.models.files import load_one_score
from grstool.domain.proxies import find_proxies
from grstool.domain.scoring import read_model
from grstool.formats.variants import KeyIndex
from grstool.workflows.run import Run

WEAK_R2 = 0.8


def select_proxies(settings: commands.SelectProxies, run: Run) -> None:
    cohort, model = open_cohort(settings, run.work), load_one_score(settings, run.work)
    run.plan(".proxies.tsv", reading=cohort.files)
    job, outcome, _ = read_model(model, settings, cohort, run.work)
    proxies = find_proxies(cohort, score_variants(job.model, outcome), settings, run.work)
    run.main_table(".proxies.tsv", proxies.columns())

    weights, (rows, served), others = outcome.weights, scoring_rows(job.model, outcome), ~proxies.is_own
    best_of_owner, best = np.zeros(len(others)), np.zeros(len(rows))
    np.maximum.at(best_of_owner, proxies.linkage.owner[others], proxies.linkage.r2[others])
    read = np.flatnonzero(is_read(weights.rows.fate[served]))
    ours, listed = (
        mixed(own.file, own.place, own.alt_number)
        for own in (outcome.found[outcome.variant[served[read]]], proxies.variants)
    )
    asked, found = KeyIndex(listed).find(ours)
    best[read[asked]] = best_of_owner[found]
    weight = np.zeros(len(weights))
    weight[weights.rows.width > 0] = np.abs(weights.values[weights.rows.start[weights.rows.width > 0]])
    for product in weights.products:
        weight[list(product.members)] += weight[product.row] / len(product.members)
    weak: dict[str, dict[str, float]] = {}
    for at in np.flatnonzero(best < WEAK_R2):
        entry = weak.setdefault(
            weights.variants.id[rows[at]].as_py() or weights.variants.describe(rows[at]),
            {"best_r2": best[at], "share_of_weight": 0.0},
        )
        entry["share_of_weight"] += weight[rows[at]] / weight[rows].sum()
    weak = dict(sorted(weak.items(), key=lambda item: -item[1]["share_of_weight"]))
    share = sum(entry["share_of_weight"] for entry in weak.values())
    run.record["counts"] = {"people": len(cohort.samples), "score_variants": (~others).sum(), "proxies": others.sum()}
    run.record["metrics"] = {"share_of_weight_weakly_tagged": share, "weakly_tagged": weak}
    run.report.notes.append(f"{others.sum():,} proxies for {(~others).sum():,} score variants.")
    if len(read) < len(rows):
        absent = np.delete(rows, read)
        run.work.warn(
            f"Score variants that the genotypes lack get no proxies: {some(map(weights.variants.describe, absent))}."
        )
    if weak:
        run.report.notes.append(
            f"{len(weak):,} variants, with {share:.1%} of the weight, have only weak proxies (r² < {WEAK_R2})."
        )
        heaviest = [[name, f"{own['best_r2']:.2f}", f"{own['share_of_weight']:.1%}"] for name, own in weak.items()][:10]
        run.report.summary = [["weakly tagged", "best r²", "share of weight"], *heaviest]
