"""Which of the partition columns a feature's limits should be split by."""

from collections.abc import Mapping, Sequence

import numpy as np

from speechnorms.analysis.norms.comparisons import Comparison, compare
from speechnorms.analysis.norms.partitions import Partition
from speechnorms.analysis.norms.sample import Sample


def recommend(
    samples: Mapping[Partition, Sample], by: Sequence[str]
) -> tuple[dict[str, Comparison | None], tuple[str, ...]]:
    """Each column's comparison, and the columns to split by, the strongest first.

    Once a column is chosen, the others are judged with its effect taken out. Otherwise, if the
    older speakers happened to be mostly men, pitch would seem to fall with age.
    """
    comparisons: dict[str, Comparison | None] = dict.fromkeys(by)
    splits: tuple[str, ...] = ()
    while candidates := [column for column in by if column not in splits]:
        levelled = _levelled(samples, splits) if splits else None
        strengths = {}
        for column in candidates:
            groups = [s for partition, s in samples.items() if partition.columns == (column,)]
            if levelled is not None:
                groups = [Sample.of(levelled[s.rows], s.speakers, s.rows) for s in groups]
            comparisons[column] = found = compare(groups, splits)
            if found and found.split:
                strengths[column] = found.sdr
        if not strengths:
            break
        splits += (max(strengths, key=strengths.__getitem__),)
    return comparisons, splits


def _levelled(samples: Mapping[Partition, Sample], columns: tuple[str, ...]) -> np.ndarray:
    """By row, the values with each group moved to everyone's median; NaN in no group."""
    everyone = samples[Partition()]
    values = np.full(everyone.rows.max() + 1, np.nan)
    scales = _scales(samples, columns)
    for partition, sample in samples.items():
        if set(partition.columns) == set(columns) and sample.n_speakers:
            if scales:
                values[sample.rows] = sample.values * (everyone.median / sample.median)
            else:
                values[sample.rows] = sample.values + (everyone.median - sample.median)
    return values


def _scales(samples: Mapping[Partition, Sample], columns: tuple[str, ...]) -> bool:
    """Whether the groups' spread grows with their level, as it does for pitch."""
    if samples[Partition()].values[0] <= 0:
        return False
    groups = [s for p, s in samples.items() if set(p.columns) == set(columns) and s.n_speakers > 1]
    sizes = [sample.n_speakers for sample in groups]

    def unevenness(spreads: list[float]) -> float:
        return float(
            np.cov(spreads, aweights=sizes, ddof=0) / np.average(spreads, weights=sizes) ** 2
        )

    if not any(sample.sd for sample in groups):
        return False
    return unevenness([s.sd / s.median for s in groups]) < unevenness([s.sd for s in groups])
