"""Rounding the tables of norms. This module is quick for a second process to import."""

import numpy as np
import pandas as pd


def significant(value: float, digits: int = 12) -> float:
    """Round to these digits. With twelve, 8.9025 is not written as 8.902500000000002."""
    return float(f"{value:.{digits}g}")


def without_rounding_error(table: pd.DataFrame) -> pd.DataFrame:
    """Round every float of a table to twelve digits."""
    for name in table.select_dtypes(float):
        codes, values = pd.factorize(table[name].to_numpy(), use_na_sentinel=False)
        table[name] = np.array([significant(value) for value in values.tolist()])[codes]
    return table
