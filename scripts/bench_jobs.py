"""The benchmark's jobs: our command, its peer's, the target, and how the answers are compared."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from scripts.bench_data import read

PLINK = "plink2 --threads 2 --out p"
IMPORTS = "python -c 'import numpy, pandas'"


def agree(ours: np.ndarray, theirs: np.ndarray, tolerance: float = 2e-5) -> bool:
    """plink2 prints six digits."""
    return ours.shape == theirs.shape and bool(np.abs(ours - theirs).max() <= tolerance * np.abs(theirs).max())


def our_scores() -> np.ndarray:
    return read("o.scores.tsv").iloc[:, 2:].to_numpy()


def sums(name: str = "p.sscore") -> np.ndarray:
    return read(name).filter(like="_SUM").to_numpy()


def same_sums() -> bool:
    return agree(our_scores(), sums())


def same_dosage_sums() -> bool:
    """plink2 rounds each dosage to 1/16384 as it imports."""
    return agree(our_scores(), sums(), 2e-4)


def same_ranges() -> bool:
    labels = [line.split()[0] for line in Path("ranges.txt").read_text().splitlines()]
    return agree(our_scores()[:, 1:], np.hstack([sums(f"p.{label}.sscore") for label in labels]))


def finds_the_pair() -> bool:
    planted = Path("pairs.truth").read_text()
    theirs = pd.read_csv("p.epi.cc", sep=r"\s+").nlargest(1, "STAT")
    return read("o.terms.tsv").variants[0] == planted == ",".join(theirs[["SNP1", "SNP2"]].iloc[0])


def same_r2() -> bool:
    ours, theirs = read("o.proxies.tsv"), pd.read_csv("p.ld", sep=r"\s+")
    both = ours.merge(theirs, left_on=["score_variant", "variant_id"], right_on=["SNP_A", "SNP_B"])
    return len(both) == len(ours) and agree(both.r2.to_numpy(), both.R2.to_numpy())


def same_auc() -> bool:
    (ours,) = json.loads(Path("o.json").read_text())["metrics"].values()
    return (
        np.allclose(list(ours["auc"].values()), np.loadtxt("p.auc"), atol=5e-4) and Path("o.html").stat().st_size < 2e6
    )


def as_good_as_beagle() -> bool:
    from cyvcf2 import VCF

    weights, theirs = read("real.w").set_index("rsID"), 0
    for variant in VCF("p.vcf.gz"):
        if variant.ID in weights.index:
            own, dosage = weights.loc[variant.ID], variant.format("DS")[:, 0]
            theirs += own.effect_weight * (dosage if own.effect_allele == variant.ALT[0] else 2 - dosage)
    return np.corrcoef(our_scores()[:, 0], theirs)[0, 1] > 0.98


@dataclass(frozen=True)
class Job:
    title: str
    needs: str  # a recipe of bench_data
    ours: str
    peer: str | None = None
    peer_name: str = "plink2"
    same: Callable[[], bool] | None = same_sums
    target: float | None = 2.0
    memory: int | None = None  # MB


def score(title: str, needs: str, genotypes: str, weights: str, theirs: str = "", columns: int = 1, **more) -> Job:
    many = f"--score-col-nums 6-{5 + columns}" * (columns > 1)
    peer = f"{PLINK} {theirs or genotypes} --score {weights} 1 4 {'' if many else 6} header cols=scoresums {many}"
    return Job(title, needs, f"grstool score {genotypes} --weights {weights}", peer, **more)


def dosage(title: str, needs: str, file: str, weights: str, **more) -> Job:
    theirs = (
        f"--bgen {file} ref-last" if ".bgen" in file else f"--{'bcf' if '.bcf' in file else 'vcf'} {file} dosage=DS"
    )
    return score(
        title, needs, f"--{'bgen' if '.bgen' in file else 'vcf'} {file}", weights, theirs, same=same_dosage_sums, **more
    )


def proxies(title: str, needs: str, name: str) -> Job:
    peer = f"plink1.9 --threads 2 --bfile {name} --r2 --ld-snp-list {name}.ids --ld-window-kb 500 --ld-window 99999"
    ours = f"grstool select-proxies --bfile {name} --weights {name}.w"
    return Job(title, needs, ours, f"{peer} --out p", "plink1.9", same_r2)


def unjudged(
    title: str, needs: str, ours: str, peer: str | None = None, name: str = "", target: float | None = None
) -> Job:
    return Job(title, needs, ours, peer, name, None, target)


BOOTSTRAP = (
    "import numpy as np, pandas as pd, time; from sklearn.metrics import roc_auc_score as auc;"
    " s, y = (pd.read_csv(n, sep='\\t').iloc[:, 2].to_numpy() for n in ('tall.scores.tsv', 'trait.pheno.tsv'));"
    " rng = np.random.default_rng(0);"
    " draws = [auc(y[i], s[i]) for i in (rng.integers(len(y), size=len(y)) for _ in range(1000))];"
    " np.savetxt('p.auc', [auc(y, s), *np.quantile(draws, [0.025, 0.975])])"
)
BOOSTING = (
    "from bed_reader import open_bed; from sklearn.ensemble import HistGradientBoostingClassifier as fit;"
    " bed = open_bed('mrs.bed'); fit().fit(bed.read(), bed.pheno)"
)

TARGETS = {
    "bed": score("bed, 100,000 × 100,000", "big", "--bfile big", "big.w", target=8, memory=600),
    "bed-32": score(
        "bed, 100,000 × 100,000, 32 scores", "big", "--bfile big", "big.weights.tsv", columns=32, target=3, memory=1000
    ),
    "genome-wide": score("bed, 2,500 × 1,000,000", "wide", "--bfile wide", "wide.w", memory=1000),
    "pgen": score("pgen, 100,000 × 100,000", "pgen", "--pfile big", "big.w", target=4, memory=600),
    "pgen-dosages": score("pgen dosages, 25,000 × 30,000", "dosages", "--pfile dose", "dose.w", memory=600),
    "vcf": dosage("VCF.gz with GT:DS, 25,000 × 30,000", "vcf", "dose.vcf.gz", "dose.w", target=4, memory=600),
    "bgen": dosage("BGEN 1.2, 8 bits, 25,000 × 30,000", "bgen", "dose.bgen", "dose.w", target=3, memory=600),
    "indexed": dosage("70 variants of that VCF, indexed", "vcf", "dose.vcf.gz", "seventy.w", target=10, memory=600),
    "pairs": Job(
        "mrs-fit, all pairs of 10,000 × 10,000",
        "pairs",
        "grstool mrs-fit --bfile pairs --pheno pairs.pheno --method mbmdr --top 1000 --holdout 0",
        "plink1.9 --threads 2 --bfile pairs --pheno pairs.pheno --fast-epistasis boost --out p",
        "plink1.9",
        finds_the_pair,
        memory=1000,
    ),
    "help": unjudged("--help", "", "grstool --help #", IMPORTS, "imports", 1 / 0.8),
    "small": unjudged(
        "bed, 1,000 × 400", "tiny", "grstool score --bfile tiny --weights tiny.w", IMPORTS, "imports", 1 / 3
    ),
}
OTHERS = {
    "cold": unjudged(
        "bed, 1,000 × 400, first run after installing",
        "tiny",
        "rm -rf cold; XDG_CACHE_HOME=$PWD/cold grstool score --bfile tiny --weights tiny.w",
    ),
    "rare": score("pgen, rare variants, 100,000 × 100,000", "rare", "--pfile rare", "rare.w"),
    "rare-large": score("the same, 200,000 × 300,000", "rarer", "--pfile rarer", "rarer.w"),
    "missing": score("bed, 20% missing, 50,000 × 40,000", "patchy", "--bfile patchy", "patchy.w"),
    "missing-16": score("the same, 16 scores", "patchy", "--bfile patchy", "patchy.weights.tsv", columns=16),
    "one": score("bed, one person × 1,000,000", "one", "--bfile one", "wide.w", "--bfile one --bad-freqs", same=None),
    "ids": Job(
        "bed, 2,500 × 1,000,000, shuffled IDs alone",
        "by ID",
        "grstool score --bfile wide --weights ids.w",
        f"{PLINK} --bfile wide --score ids.w cols=scoresums",
    ),
    "untidy": score("bed, 2,500 × 1,000,000, untidy gzipped weights", "untidy", "--bfile wide", "untidy.w.gz"),
    "tall": score("bed, 500,000 × 5,000", "tall", "--bfile tall", "tall.w"),
    "tall-100": score("the same, writing 100 scores", "tall", "--bfile tall", "tall.weights.tsv", columns=100),
    "keep": score("--keep of 10,000 in 100,000 × 100,000", "tenth", "--bfile big --keep tenth.keep", "big.w"),
    "sparse": score("1,000 variants of that file", "sparse", "--bfile big", "sparse.w"),
    "files": Job(
        "22 files, 50,000 × 40,000",
        "chromosomes",
        "grstool score --bfile 'chr{chr}' --weights patchy.w",
        f"for c in $(seq 22); do {PLINK}$c --bfile chr$c --score patchy.w 1 4 6 header cols=scoresums; done",
        same=lambda: agree(our_scores(), sum(sums(f"p{number}.sscore") for number in range(1, 23))),
    ),
    "folder": replace(
        score("200 files of 500 weights, 100,000 people", "many", "--bfile big", "many.tsv", columns=200),
        ours="grstool score --bfile big --weights many",
    ),
    "long": score("7,000,000 gzipped weights, 200 people", "long", "--bfile long", "long.w.gz"),
    "ranges": score(
        "7 ranges of --q-score-range, 500,000 × 5,000",
        "ranges",
        "--bfile tall --q-score-range ranges.txt pvalues.tsv header",
        "tall.w",
        same=same_ranges,
    ),
    "vcf-gt": score("VCF.gz with GT, 25,000 × 30,000", "calls", "--vcf calls.vcf.gz", "calls.w"),
    "vcf-gp": dosage("VCF.gz with GT:DS:GP, 25,000 × 6,000", "gp", "gp.vcf.gz", "small.w"),
    "vcf-32": dosage(
        "VCF.gz with GT:DS, the same, 32 scores", "small", "small.vcf.gz", "small.weights.tsv", columns=32
    ),
    "gzip": dosage("VCF in plain gzip, the same", "gzip", "plain.vcf.gz", "small.w"),
    "bcf": dosage("BCF with GT:DS, the same", "bcf", "small.bcf", "small.w"),
    "zstd": dosage("BGEN 1.3, zstd, 16 bits, the same", "zstd", "zstd.bgen", "small.w"),
    "narrow-bgen": dosage("BGEN 1.2, 8 bits, 2,000 × 300,000", "narrow", "narrow.bgen", "narrow.w"),
    "narrow-vcf": dosage("VCF.gz with GT:DS, the same", "narrow", "narrow.vcf.gz", "narrow.w"),
    "gvcf": Job(
        "gVCF of 10,000,000 records, 1,000,000 weights",
        "gvcf",
        "grstool score --vcf one.g.vcf.gz --weights gvcf.w",
        "bcftools query -f '%POS %END[ %GT]\\n' one.g.vcf.gz",
        "bcftools query",
        lambda: agree(our_scores()[0, 0], np.loadtxt("gvcf.truth"), 1e-9),
    ),
    "built-in": unjudged(
        "t1d67, 100,000 people",
        "hla",
        "grstool score --bfile hla --model t1d67",
        f"{PLINK} --bfile hla --score hla.w cols=scoresums",
        "plink2, linear",
        2,
    ),
    "proxies": proxies("select-proxies, 67 × 100 candidates, 50,000 people", "linkage", "linked"),
    "proxies-large": proxies("the same, 2,000 × 100 candidates", "more linkage", "linked2k"),
    "corrupt": unjudged(
        "corrupt, 50,000 × 40,000",
        "patchy",
        "grstool corrupt --bfile patchy --rate 0.1",
        f"{PLINK} --bfile patchy --make-bed",
        "plink2, copy",
    ),
    "simulate": unjudged(
        "simulate, 50,000 × 40,000",
        "",
        "grstool simulate --people 50021 --variants 40000 --missing-rate 0.01",
        f"{PLINK} --dummy 50021 40000 0.01 --make-bed",
        "plink2 --dummy",
        2,
    ),
    "hmm": Job(
        "haplotype model, 20,000 people, a fifth of its SNPs absent",  # on 100,000, Beagle runs out of memory
        "fewer absent",
        "grstool score --vcf fewer.vcf.gz --model haplotype-model.model",
        "beagle gt=fewer.vcf.gz ref=panel.vcf.gz nthreads=2 out=p",
        "Beagle",
        as_good_as_beagle,
    ),
    "boost": unjudged(
        "mrs-fit, default, 100,000 × 500",
        "mrs",
        "grstool mrs-fit --bfile mrs --holdout 0",
        f'python -c "{BOOSTING}"',
        "scikit-learn",
        2,
    ),
    "evaluate": Job(
        "evaluate, 500,000 people",
        "traits",
        "grstool evaluate --scores tall.scores.tsv --pheno trait.pheno.tsv",
        f'python -c "{BOOTSTRAP}"',
        "1,000 AUCs",
        same_auc,
        memory=1000,
    ),
    "read": unjudged("bed, against only reading it", "big", TARGETS["bed"].ours, "cat big.bed", "cat"),
    "inflate": unjudged(
        "VCF.gz, against only inflating it", "vcf", TARGETS["vcf"].ours, "bgzip -@2 -dc dose.vcf.gz", "bgzip -d"
    ),
}
JOBS = TARGETS | OTHERS
