"""The values of one feature, with who gave each. The speaker is the unit of every statistic."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    values: np.ndarray  # one for each take, ascending
    speakers: np.ndarray  # each take's speaker, numbered from 0 without gaps
    weights: np.ndarray  # each speaker's takes add up to 1

    @classmethod
    def of(cls, values: np.ndarray, speakers: np.ndarray) -> Self:
        """From takes in any order and any speaker labels. NaN values are left out."""
        measured = ~np.isnan(values)
        values = values[measured]
        _, numbers, takes = np.unique(speakers[measured], return_inverse=True, return_counts=True)
        weights = 1 / takes[numbers]
        order = np.lexsort((weights, values))  # ties by weight, so that row order cannot matter
        return cls(values=values[order], speakers=numbers[order], weights=weights[order])

    @cached_property
    def n_speakers(self) -> int:
        return int(self.speakers.max(initial=-1)) + 1

    @property
    def has_repeats(self) -> bool:
        return len(self.values) > self.n_speakers

    @cached_property
    def kish_size(self) -> float:
        """How many equally weighted takes the sample is worth."""
        return self.n_speakers**2 / float(np.sum(self.weights**2))

    def quantile(self, share: float) -> float:
        """The speaker-weighted quantile. With one take each it lies at rank share * (n + 1)."""
        return float(np.interp(share * (self.kish_size + 1), self._ranks, self.values))

    def speaker_means(self, per_take: np.ndarray) -> np.ndarray:
        """Each speaker's mean of a quantity that is given in the order of `values`."""
        return np.bincount(self.speakers, self.weights * per_take)

    @cached_property
    def _ranks(self) -> np.ndarray:
        middles = np.cumsum(self.weights) - self.weights / 2
        return middles * (self.kish_size / self.n_speakers) + 0.5
