"""Small cohorts with known genotypes, written in every format without grstool's own writers."""

import gzip
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pgenlib
from bed_reader import to_bed
from bgen import BgenWriter

from tests.conftest import peer

UNAMBIGUOUS = ["AC", "AG", "CA", "CT", "GA", "GT", "TC", "TG"]
COMPLEMENT = str.maketrans("ACGT", "TGCA")
FORMATS = ["bed", "pgen", "vcf", "gzip", "bgzip", "bcf", "bgen"]
VCF_HEADER = """##fileformat=VCFv4.3
##INFO=<ID=END,Number=1,Type=Integer,Description="End">
##INFO=<ID=R2,Number=1,Type=Float,Description="Quality">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">
##FORMAT=<ID=HDS,Number=.,Type=Float,Description="Haplotype dosages">
##FORMAT=<ID=GP,Number=G,Type=Float,Description="Probabilities">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Depth">
"""


def write(name, text):
    """Text whose cells are parted by spaces, with tabs in their place."""
    Path(name).write_text("".join("\t".join(line.split()) + "\n" for line in text.strip().splitlines()))
    return name


def write_vcf(name, people, records):
    """Records are ``chrom pos id ref alt info format cells...``."""
    rows = [line.split() for line in records.strip().splitlines()]
    contigs = "".join(f"##contig=<ID={chrom}>\n" for chrom in dict.fromkeys(row[0] for row in rows))
    columns = "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *people])
    body = "".join("\t".join([*row[:5], ".", ".", *row[5:]]) + "\n" for row in rows)
    Path(name).write_text(f"{VCF_HEADER}{contigs}{columns}\n{body}")
    return name


def convert_vcf(name, kind):
    """The option for a plain VCF in another container."""
    if kind == "gzip":
        Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    elif kind != "vcf":
        peer(
            "bcftools",
            "view",
            name,
            "-Ob" if kind == "bcf" else "-Oz",
            "-o",
            f"{name}.{'bcf' if kind == 'bcf' else 'gz'}",
        )
    return f"--vcf {name}" + {"vcf": "", "bcf": ".bcf"}.get(kind, ".gz")


def table(name):
    return pd.read_csv(name, sep="\t", dtype={"FID": str, "IID": str}, keep_default_na=False, na_values=["NA"])


def scores(prefix="o", column=2):
    return table(f"{prefix}.scores.tsv").iloc[:, column].to_numpy(float)


def fates(prefix="o"):
    log = table(f"{prefix}.variants.tsv.gz")
    return dict(zip(log.variant_id, log.fate))


def record(prefix="o"):
    return json.loads(Path(f"{prefix}.json").read_text())


@dataclass(frozen=True)
class Cohort:
    variants: pd.DataFrame  # chrom, pos, id, ref, alt
    people: list
    dosage: np.ndarray  # ALT copies, variants × people, NaN for missing
    sex: int | list = 0

    @classmethod
    def draw(cls, n_people=37, n_variants=60, seed=0, missing=0.05, dosages=False, pairs=UNAMBIGUOUS):
        rng = np.random.default_rng(seed)
        alleles = rng.choice(pairs, n_variants)
        variants = pd.DataFrame(
            {
                "chrom": np.sort(rng.integers(1, 4, n_variants)).astype(str),
                "pos": 1000 + np.cumsum(rng.integers(1, 5000, n_variants)),
                "id": [f"rs{number + 1}" for number in range(n_variants)],
                "ref": [pair[0] for pair in alleles],
                "alt": [pair[1] for pair in alleles],
            }
        )
        dosage = rng.binomial(2, rng.uniform(0.1, 0.9, (n_variants, 1)), (n_variants, n_people)).astype(float)
        if dosages:  # in eighths, which float32 and pgen hold exactly
            dosage = np.clip(dosage + rng.integers(-3, 4, dosage.shape) / 8, 0, 2)
        dosage[:, 1:][rng.random((n_variants, n_people - 1)) < missing] = np.nan
        return cls(variants, [f"p{number}" for number in range(n_people)], dosage)

    def take(self, variants=slice(None), people=slice(None)):
        names = np.array(self.people)[people].tolist()
        return replace(
            self, variants=self.variants.iloc[variants], people=names, dosage=self.dosage[variants][:, people]
        )

    def swapped(self, rows):
        variants, dosage = self.variants.copy(), self.dosage.copy()
        variants.loc[rows, ["ref", "alt"]] = variants.loc[rows, ["alt", "ref"]].to_numpy()
        dosage[rows] = 2 - dosage[rows]
        return replace(self, variants=variants, dosage=dosage)

    def flipped(self, rows):
        variants = self.variants.copy()
        for column in ("ref", "alt"):
            variants.loc[rows, column] = variants.loc[rows, column].str.translate(COMPLEMENT)
        return replace(self, variants=variants)

    def weights(self, name="w.tsv", n_scores=1, seed=0):
        """Write a weights file with half of the effect alleles REF, and return the true scores."""
        rng, own = np.random.default_rng(seed), self.variants
        values, swap = rng.normal(size=(len(own), n_scores)), rng.random(len(own)) < 0.5
        columns = {"rsID": own.id, "chr_name": own.chrom, "chr_position": own.pos}
        columns |= {"effect_allele": np.where(swap, own.ref, own.alt), "other_allele": np.where(swap, own.alt, own.ref)}
        names = ["effect_weight"] if n_scores == 1 else [f"trait{number}" for number in range(n_scores)]
        pd.DataFrame(columns | dict(zip(names, values.T))).to_csv(name, sep="\t", index=False)
        return (np.where(swap[:, None], 2 - self.filled(), self.filled()).T @ values).squeeze(
            1 if n_scores == 1 else ()
        )

    def filled(self):
        return np.where(np.isnan(self.dosage), np.nanmean(self.dosage, axis=1, keepdims=True), self.dosage)

    @cached_property
    def hard(self):
        return (np.nan_to_num(self.dosage) % 1 == 0).all()

    def write(self, kind, name="c"):
        """Write the cohort, and return the option that reads it."""
        if kind in ("bed", "pgen", "bgen"):
            return getattr(self, f"_write_{kind}")(name)

        def cell(value):
            call = "./." if value != value else ["0/0", "0|1", "1/1"][round(value)]
            return call if self.hard else f"{call}:{'.' if value != value else f'{value:g}'}"

        layout = "GT" if self.hard else "GT:DS"
        lines = [
            " ".join([*map(str, own), ".", layout, *map(cell, row)])
            for own, row in zip(self.variants.values, self.dosage)
        ]
        return convert_vcf(write_vcf(f"{name}.vcf", self.people, "\n".join(lines)), kind)

    def _write_bed(self, name):
        own = self.variants
        properties = {"iid": self.people, "sex": np.broadcast_to(self.sex, len(self.people)), "chromosome": own.chrom}
        properties |= {"bp_position": own.pos, "sid": own.id, "allele_1": own.alt, "allele_2": own.ref}
        to_bed(
            f"{name}.bed",
            np.ascontiguousarray(self.dosage.T),
            {key: list(values) for key, values in properties.items()},
        )
        return f"--bfile {name}"

    def _write_pgen(self, name):
        shape = len(self.people), len(self.variants)
        with pgenlib.PgenWriter(
            f"{name}.pgen".encode(), *shape, nonref_flags=False, dosage_present=not self.hard
        ) as file:
            values = np.ascontiguousarray(np.nan_to_num(self.dosage, nan=-9))
            file.append_biallelic_batch(values.astype(np.int8)) if self.hard else file.append_dosages_batch(values)
        self.variants.to_csv(f"{name}.pvar", sep="\t", index=False, header=["#CHROM", "POS", "ID", "REF", "ALT"])
        pd.DataFrame({"#IID": self.people, "SEX": self.sex}).to_csv(f"{name}.psam", sep="\t", index=False)
        return f"--pfile {name}"

    def _write_bgen(self, name, bits=16, **options):
        with BgenWriter(f"{name}.bgen", len(self.people), self.people, **options) as file:
            for own, row in zip(self.variants.itertuples(), self.dosage):
                chances = np.column_stack([np.maximum(1 - row, 0), 1 - np.abs(row - 1), np.maximum(row - 1, 0)])
                file.add_variant(own.id, own.id, own.chrom, own.pos, [own.ref, own.alt], chances, bit_depth=bits)
        return f"--bgen {name}.bgen"


def read_bed(prefix):
    from bed_reader import open_bed

    with open_bed(f"{prefix}.bed") as bed:
        columns = {
            "chrom": bed.chromosome,
            "pos": bed.bp_position,
            "id": bed.sid,
            "ref": bed.allele_2,
            "alt": bed.allele_1,
        }
        return Cohort(pd.DataFrame(columns), bed.iid.tolist(), bed.read(dtype="float64").T)
