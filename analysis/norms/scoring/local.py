"""Stratified normalisation: a site's values put on the reference's scale by its own controls."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.norms.reference import Distribution, ReferenceFeature
from speechnorms.analysis.norms.sample import Sample

MIN_CONTROLS = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Controls:
    rows: pd.DataFrame  # of one task
    labels: pd.DataFrame

    def normalised(
        self,
        values: np.ndarray,
        feature: ReferenceFeature,
        partition: dict[str, str],
        to: Distribution,
    ) -> np.ndarray | None:
        """None unless the partition has 20 local controls who differ in this feature."""
        members = pd.Series(True, self.rows.index)
        for column, value in partition.items():
            members &= self.labels[column] == value.lower()
        rows, name = self.rows[members], tables.find_column(self.rows, feature.name)
        if name is None:
            return None
        measured = tables.numbers(rows, name, unit=feature.unit).to_numpy()
        local = Sample.of(measured, pd.factorize(rows["speaker"])[0])
        if local.n_speakers < MIN_CONTROLS or not local.sd:
            return None
        return to.mean + (values - local.mean) * to.sd / local.sd
