"""An evaluation for a person to read: the HTML report, and the table on the terminal."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from typing import IO, Any

import numpy as np

from grstool.core.columns import Array
from grstool.domain.traits import Trait

_MOST_PLOTTED, _MOST_COLUMNS, _MOST_ROWS, _CURVE_POINTS = 6, 6, 300, 200
_HEADLINES = ("auc", "or_per_sd", "auc_gain", "r2", "effect_per_sd", "r2_gain", "spearman", "rmse_sd")
_DAMAGE = {"noise": "Calls redrawn at random", "missing": "Calls missing", "absent": "Variants absent"}
_LABELS = {
    "auc": "AUC",
    "auprc": "Area under the precision-recall curve",
    "or_per_sd": "Odds ratio per SD",
    "nagelkerke_r2": "Nagelkerke R²",
    "liability_r2": "Liability-scale R²",
    "mean_difference_sd": "Cases minus controls, in SDs",
    "r2": "R²",
    "correlation": "Correlation with the trait",
    "effect_per_sd": "Effect per SD",
    "spearman": "Spearman correlation",
    "pearson": "Pearson correlation",
    "rmse_sd": "Typical error, in SDs",
    "mean_error_sd": "Mean error, in SDs",
    r"(.+)_with_covariates": "{}, score and covariates",
    r"(.+)_covariates": "{}, covariates alone",
    r"(.+)_gain": "{} gained over covariates",
    r"sensitivity_top_(.+)": "Sensitivity, top {}%",
    r"specificity_top_(.+)": "Specificity, top {}%",
    r"share_moved_out_of_top_(.+)": "Share moved out of the top {}%",
    r"share_moved_into_top_(.+)": "Share moved into the top {}%",
}
Rows = list[list[str]]


@dataclass(frozen=True, eq=False)
class Shown:
    """A score to plot, with NaN for people left out."""

    name: str
    score: Array
    clean: Array | None


def _place(metric: str) -> tuple[int, bool]:
    """Plain figures first, then those with covariates, then those at thresholds."""
    kind = 2 if "_top_" in metric else int(metric not in _LABELS)
    return kind * len(_LABELS) or list(_LABELS).index(metric), "moved" in metric


def _label(metric: str) -> str:
    found, text = next((found, text) for pattern, text in _LABELS.items() if (found := re.fullmatch(pattern, metric)))
    return text.format(*(_LABELS.get(part, part) for part in found.groups()))


def _figure(figure: dict[str, float] | None) -> str:
    if not figure:
        return "–"
    size = max(abs(figure["low"]), abs(figure["high"]))
    style = ".3g" if size >= 10 or 0 < size < 0.001 else ".4f" if 0 < size < 0.01 else ".3f"
    return f"{figure['value']:{style}} ({figure['low']:{style}} to {figure['high']:{style}})"


def _by_row(named: dict[str, dict[str, Any]], first: str) -> Rows:
    metrics = [metric for metric in _HEADLINES if any(metric in own for own in named.values())]
    return [
        [first, *map(_label, metrics)],
        *([name, *(_figure(own.get(metric)) for metric in metrics)] for name, own in named.items()),
    ]


def _series(record: dict[str, Any], kind: str, measure: str) -> dict[str, tuple[list[float], list[Any]]]:
    series = {}
    for name, curves in record["robustness"].items():
        for key, label in ((measure, name), (f"plain_{measure}", f"{name}, plain")):
            if key in curves[kind][0]:
                series[label] = [point["rate"] for point in curves[kind]], [point[key] for point in curves[kind]]
    return series


def _robustness_rows(record: dict[str, Any], measure: str) -> Rows:
    rows = [[_label(measure), *_series(record, "noise", measure)]]
    for kind, damage in _DAMAGE.items():
        rates, figures = zip(*_series(record, kind, measure).values())
        rows += [
            [f"{damage}: {rate * 100:g}%", *map(_figure, row)]
            for rate, *row in zip(rates[0], *figures)
            if rate or kind == "noise"
        ]
    return rows


def summary_rows(record: dict[str, Any]) -> Rows:
    return _robustness_rows(record, "spearman") if "robustness" in record else _by_row(record["metrics"], "score")


def _answer(record: dict[str, Any], names: list[str]) -> Iterator[str]:
    for name, curves in record.get("robustness", {}).items():
        worst = curves["noise"][-1]
        plain = f"; the plain score keeps {_figure(worst['plain_spearman'])}" if "plain_spearman" in worst else ""
        kept = f"a rank correlation of {_figure(worst['spearman'])} with the clean score"
        yield f"With {worst['rate']:.0%} of calls redrawn, {name} keeps {kept}{plain}."
    for name in names[:3]:
        own = {metric: _figure(figure) for metric, figure in record["metrics"][name].items()}
        adjusted = ", allowing for covariates" * any(metric.endswith("_gain") for metric in own)
        if "auc" in own:
            odds = f" Each SD of it multiplies the odds by {own['or_per_sd']}{adjusted}." if "or_per_sd" in own else ""
            yield f"{name} tells cases from controls with an AUC of {own['auc']}, where 0.5 is chance.{odds}"
        if "r2" in own:
            yield f"{name} has an R² of {own['r2']}. Each SD of it adds {own['effect_per_sd']} to the trait{adjusted}."
        if "spearman" in own:
            yield f"{name} has a rank correlation of {own['spearman']} with its clean value."
    if len(names) > 3:
        yield f"The tables below give all {len(names):,} scores."


def _standard(values: Array, like: Array) -> Array:
    return (values - like.mean()) / like.std()


def _roc_and_precision(score: Array, case: Array) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """At thresholds spread over both classes."""
    groups, shares = (np.sort(score[case]), np.sort(score[~case])), np.linspace(0, 1, _CURVE_POINTS)
    cuts = np.unique(np.concatenate([np.quantile(group, shares, method="lower") for group in groups]))[::-1]
    right, wrong = (len(group) - group.searchsorted(cuts) for group in groups)
    recall = right / len(groups[0])
    return (np.append(0, wrong / len(groups[1])), np.append(0, recall)), (recall, right / (right + wrong))


def _trait_plots(record: dict[str, Any], shown: list[Shown], trait: Trait) -> Iterator[tuple[str, str, str]]:
    from grstool.formats import plots

    kept = {own.name: trait.usable() & ~np.isnan(own.score) for own in shown}
    data = {
        own.name: (_standard(own.score[kept[own.name]], own.score[kept[own.name]]), trait.values[kept[own.name]])
        for own in shown
    }
    for name, (z, values) in list(data.items())[:3]:
        high = values > (0 if trait.binary else np.median(values))
        labels = ("Controls", "Cases") if trait.binary else ("Lower half of the trait", "Upper half")
        draw = plots.histograms({label: z[rows] for label, rows in zip(labels, (~high, high)) if rows.any()})
        yield (
            f"Distribution of {name}",
            "The further apart, the better.",
            plots.svg(draw, "Score, in SDs from the mean", "Share of the group"),
        )
    if trait.binary:
        roc, precision = (
            dict(zip(data, part)) for part in zip(*(_roc_and_precision(z, values > 0) for z, values in data.values()))
        )
        share, chance = float(np.nanmean(trait.values)), "The grey line is chance."
        yield "ROC curve", chance, plots.svg(plots.curves(roc, (0, 1)), "1 − specificity", "Sensitivity")
        yield "Precision and recall", chance, plots.svg(plots.curves(precision, (share, share)), "Recall", "Precision")
    rows = {name: record["by_quantile"][name] for name in data}
    draw = plots.intervals(
        {name: ([row["quantile"] for row in own], own) for name, own in rows.items()}, "y" * trait.binary
    )
    caption, label = (
        ("Risk by quantile", "Share who are cases") if trait.binary else ("Trait by quantile", "Mean trait")
    )
    yield caption, "In this sample, without covariates.", plots.svg(draw, "Quantile of the score, low to high", label)


def _plots(record: dict[str, Any], shown: list[Shown], trait: Trait | None) -> Iterator[tuple[str, str, str]]:
    from grstool.formats import plots

    if trait and shown:
        yield from _trait_plots(record, shown, trait)
    for own in shown:
        if own.clean is not None:
            both = ~np.isnan(own.score + own.clean)
            draw = plots.density(*(_standard(values[both], own.clean[both]) for values in (own.clean, own.score)))
            yield (
                f"{own.name} against its clean value",
                "On the line, they agree.",
                plots.svg(draw, "Clean score, in SDs", "This score, in the same SDs"),
            )
    for measure in ("spearman", "auc", "r2") if "robustness" in record else ():
        for kind, damage in _DAMAGE.items():
            if series := _series(record, kind, measure):
                about = "Agreement with the clean score." if measure == "spearman" else "Prediction of the trait."
                yield damage, about, plots.svg(plots.intervals(series, "x"), damage, _label(measure))


def _tables(record: dict[str, Any]) -> Iterator[tuple[str, str, Rows]]:
    if "robustness" in record:
        for measure in ("spearman", "auc", "r2"):
            if _series(record, "noise", measure):
                yield f"{_label(measure)} under damage", "Means over damage draws.", _robustness_rows(record, measure)
        return
    metrics = record["metrics"]
    if len(metrics) > _MOST_COLUMNS:
        yield "All scores", "The .json file has every figure of every score.", _by_row(metrics, "Score")
    names = list(metrics)[:_MOST_COLUMNS]
    rows = [["", *names], ["People", *(f"{record['counts']['scores'][name]['people']:,}" for name in names)]]
    for metric in sorted(dict.fromkeys(metric for name in names for metric in metrics[name]), key=_place):
        rows.append([_label(metric), *(_figure(metrics[name].get(metric)) for name in names)])
    for test, label in (("welch_p", "Welch's t test, p"), ("mann_whitney_p", "Mann-Whitney test, p")):
        if all(test in record["tests"][name] for name in names):
            rows.append(
                [label, *(f"{p:.2g}" if (p := record["tests"][name][test]) > 1e-300 else "< 1e-300" for name in names)]
            )
    covariates = record.get("trait", {}).get("covariates")
    yield (
        "Figures",
        f"Covariates: {', '.join(covariates[:40])}. Effects per SD allow for them." if covariates else "",
        rows,
    )
    if record["differences"]:
        yield (
            "Paired differences",
            "On the same people. An interval that holds 0 shows no difference.",
            _by_row(record["differences"], "Scores"),
        )
    for name, groups in list(record.get("groups", {}).items())[:_MOST_COLUMNS]:
        yield (
            f"{name} by group",
            "",
            _by_row(
                {f"{group}, {own['counts']['people']:,} people": own["metrics"] for group, own in groups.items()},
                "Group",
            ),
        )
    if coverage := record["scoring"].get("coverage"):
        cells = [
            [own["name"], f"{own['rows_matched']} of {own['rows']}", f"{own['weight_covered']:.1%}"] for own in coverage
        ]
        yield "Coverage when scored", "", [["Score", "Rows matched", "Weight covered"], *cells]


def _people(record: dict[str, Any]) -> str:
    first = next(iter(record["counts"].get("scores", {}).values()), record["counts"])
    cases = f", of whom {first['cases']:,} are cases" if "cases" in first else ""
    left = first.get("people_left_out", 0) + sum(
        record["counts"].get(f"people_only_in_{kind}_file", 0) for kind in ("trait", "clean")
    )
    return (
        f"{first['people']:,} people{cases}."
        + f" Another {left:,} lack a score, a trait or a covariate, and are left out." * bool(left)
    )


def write_report(file: IO[bytes], record: dict[str, Any], shown: list[Shown], trait: Trait | None) -> None:
    from jinja2 import Environment

    template = files("grstool.formats").joinpath("report.html").read_text(encoding="utf-8")
    subject = (
        "Robustness to damaged genotypes"
        if "robustness" in record
        else f"Scores against {trait.name if trait else 'their clean values'}"
    )
    page = (
        Environment(autoescape=True, trim_blocks=True)
        .from_string(template)
        .render(
            title=subject,
            answer=list(_answer(record, [own.name for own in shown])),
            people=_people(record),
            warnings=[*record["refused"], *record["warnings"], *record.get("scoring", {}).get("warnings", ())][
                :_MOST_ROWS
            ],
            plots=list(_plots(record, shown[:_MOST_PLOTTED], trait)),
            tables=[(heading, note, rows[:_MOST_ROWS]) for heading, note, rows in _tables(record)],
            version=record["version"],
        )
    )
    file.write(page.encode())
