"""Check tables of scores against a table of IID and SUM. See check_install.sh."""

import sys

import numpy as np
import pandas as pd

oracle = pd.read_csv(sys.argv[1], sep="\t")
for path in sys.argv[2:]:
    ours = pd.read_csv(path, sep="\t")
    np.testing.assert_array_equal(ours.IID.str.split("_").str[0], oracle.IID)  # a VCF has FID_IID
    np.testing.assert_allclose(ours.iloc[:, 2], oracle.SUM, rtol=0, atol=1e-5)
    print(f"{path}: {len(ours):,} people, within {np.abs(ours.iloc[:, 2] - oracle.SUM).max():.1e} of the oracle")
