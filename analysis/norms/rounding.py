"""Rounding the tables of norms. This module is quick for a second process to import."""

import numpy as np
import pandas as pd


def without_rounding_error(table: pd.DataFrame) -> pd.DataFrame:
    """Round to twelve digits, so that 8.9025 is not written as 8.902500000000002."""
    for name in table.select_dtypes(float):
        codes, values = pd.factorize(table[name].to_numpy(), use_na_sentinel=False)
        table[name] = np.array([float(f"{value:.12g}") for value in values.tolist()])[codes]
    return table
