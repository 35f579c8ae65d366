"""The values of one feature, weighted so that each speaker counts once in every statistic."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

# A derived array is kept only for the samples that were used last.
recent = lru_cache(maxsize=32)


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """Norms hold many thousands of these, so they store no array that can be derived."""

    values: np.ndarray  # one for each take, ascending
    rows: np.ndarray  # each take's position in the input, in the smallest type that holds it
    speaker_of_row: np.ndarray  # This is the input's own array, which its samples share.
    n_speakers: int

    @classmethod
    def of(cls, values: np.ndarray, speakers: np.ndarray | None = None) -> Self:
        """Make a sample of the values that are not NaN.

        `speakers` are numbered from 0. By default each value has its own.
        """
        speakers = np.arange(len(values)) if speakers is None else speakers
        rows = _ascending(values)
        return cls._of_sorted(values[rows], rows.astype(np.min_scalar_type(len(values))), speakers)

    @classmethod
    def _of_sorted(cls, values: np.ndarray, rows: np.ndarray, speaker_of_row: np.ndarray) -> Self:
        speakers = speaker_of_row.take(rows)
        n_takes = np.bincount(speakers)
        n_speakers = int(np.count_nonzero(n_takes))
        # Ties are sorted by weight, so that the order of the rows cannot matter.
        if n_speakers < len(values) and (values[1:] == values[:-1]).any():
            rows = rows[np.lexsort((-n_takes[speakers], values))]
        return cls(values=values, rows=rows, speaker_of_row=speaker_of_row, n_speakers=n_speakers)

    def without(self, flagged: np.ndarray) -> Self:
        if not np.count_nonzero(flagged):
            return self
        kept = (~flagged).nonzero()[0]
        return self._of_own_takes(self.values[kept], self.rows[kept])

    def with_values(self, values: np.ndarray) -> Self:
        """Make a sample of the same takes with other values, given in the order of `rows`."""
        order = _ascending(values)
        return self._of_own_takes(values[order], self.rows[order])

    def _of_own_takes(self, values: np.ndarray, rows: np.ndarray) -> Self:
        speakers = self.speaker_of_row
        if self.has_repeats:
            return self._of_sorted(values, rows, speakers)
        return type(self)(values=values, rows=rows, speaker_of_row=speakers, n_speakers=len(rows))

    def is_in(self, other: Self) -> np.ndarray:
        """Mark the takes that another sample of the same input also has."""
        return np.bincount(other.rows, minlength=len(self.speaker_of_row)).take(self.rows) > 0

    @property
    def has_repeats(self) -> bool:
        return len(self.values) > self.n_speakers

    @property
    @recent
    def speakers(self) -> np.ndarray:
        """Each take's speaker, numbered from 0 without gaps."""
        speakers = self.speaker_of_row.take(self.rows)
        present = (np.bincount(speakers) > 0).nonzero()[0]
        numbers = np.empty(present[-1] + 1 if len(present) else 0, int)
        numbers[present] = np.arange(len(present))
        return numbers[speakers]

    @property
    @recent
    def weights(self) -> np.ndarray:
        """The weights of each speaker's takes add up to 1."""
        if not self.has_repeats:
            return _ones_and_ranks(len(self.speaker_of_row))[0, : len(self.values)]
        speakers = self.speaker_of_row.take(self.rows)
        return 1 / np.bincount(speakers)[speakers]

    @cached_property
    def kish_size(self) -> float:
        """Kish's effective sample size."""
        n = self.n_speakers
        return n**2 / float((self.weights**2).sum()) if self.has_repeats else n

    @cached_property
    def median(self) -> float:
        return self.quantile(0.5) if self.n_speakers else np.nan

    @cached_property
    def mean(self) -> float:
        return float(self.weights @ self.values / self.n_speakers)

    @cached_property
    def sd(self) -> float:
        """The SD of single takes, which is zero if all values are equal."""
        if self.values[0] == self.values[-1]:
            return 0.0
        squares = self.weights @ (self.values - self.mean) ** 2
        return float(np.sqrt(squares / max(1, self.n_speakers - 1)))

    def quantile(self, share: float | np.ndarray) -> float:
        """The speaker-weighted quantile. With one take each it lies at rank share * (n + 1)."""
        return float(self.quantiles(share))

    def quantiles(self, shares: float | np.ndarray) -> np.ndarray:
        return np.interp(shares * (self.kish_size + 1), self._ranks, self.values)

    def percentile_ranks(self) -> np.ndarray:
        """Return the share of the sample below each take, from 0 to 1. Ties get their mid-rank."""
        ties = np.concatenate([[0], (self.values[1:] > self.values[:-1]).cumsum()])
        return (np.bincount(ties, self._ranks) / np.bincount(ties))[ties] / (self.kish_size + 1)

    def speaker_means(self, per_take: np.ndarray) -> np.ndarray:
        """Each speaker's mean of a quantity that is given in the order of `values`."""
        return np.bincount(self.speakers, self.weights * per_take if self.has_repeats else per_take)

    @property
    @recent
    def means(self) -> np.ndarray:
        """Each speaker's mean value."""
        return self.speaker_means(self.values)

    @property
    @recent
    def _ranks(self) -> np.ndarray:
        if not self.has_repeats:
            return _ones_and_ranks(len(self.speaker_of_row))[1, : len(self.values)]
        weights = self.weights
        return (weights.cumsum() - weights / 2) * (self.kish_size / self.n_speakers) + 0.5


def _ascending(values: np.ndarray) -> np.ndarray:
    """Give the positions that sort the values, without those of NaN, which sorts last."""
    return values.argsort(stable=True)[: len(values) - np.count_nonzero(np.isnan(values))]


@recent
def _ones_and_ranks(n: int) -> np.ndarray:
    return np.broadcast_to([np.ones(n), np.arange(1, n + 1)], (2, n))  # This view is read-only.
