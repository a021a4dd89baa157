"""Check that pandas-plink reads a .bed of ours as we do, by scoring it again. See check_install.sh."""

import sys

import numpy as np
import pandas as pd
from pandas_plink import read_plink1_bin

prefix = sys.argv[1]
bed = read_plink1_bin(f"{prefix}.bed", verbose=False, ref="a0")  # it counts this allele
weights, ours = (pd.read_csv(f"{prefix}.{name}.tsv", sep="\t") for name in ("weights", "scores"))
counts = np.where(np.isnan(bed.values), np.nanmean(bed.values, axis=0, dtype=float), bed.values)
theirs = np.where(weights.effect_allele.to_numpy() == bed.a0.values, counts, 2 - counts) @ weights.effect_weight
np.testing.assert_array_equal(bed.iid.values, ours.IID)
np.testing.assert_array_equal(bed.snp.values, weights.rsID)
np.testing.assert_allclose(theirs, ours.iloc[:, 2], atol=1e-9)
