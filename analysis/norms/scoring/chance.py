"""How many features a healthy speaker has outside their limits by chance."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from speechnorms.analysis.norms.limits.interval import COVERAGE
from speechnorms.analysis.norms.reference import ReferenceTask

SEED = 0
_SPEAKERS = 10_000


@dataclass(frozen=True, kw_only=True)
class Chance:
    expected_outside: float
    usual_most_outside: int  # 95% of healthy speakers have no more
    share_with_as_many: float  # of healthy speakers


class HealthyCrowd:
    """Imagined speakers whose features go together as the reference's do.

    Counting as if features were independent would overstate the surprise: when one jitter is
    outside, so are the other three.
    """

    def __init__(self, task: ReferenceTask) -> None:
        mixing = np.linalg.cholesky(task.gaussian_rank)
        noise = np.random.default_rng(SEED).standard_normal((len(mixing), _SPEAKERS))
        scores, tail = mixing @ noise, 1 - COVERAGE
        within = {"both": (tail / 2, 1 - tail / 2), "lower": (tail, 1), "upper": (0, COVERAGE)}
        low, high = special.ndtri([within[feature.sides] for feature in task.features]).T[..., None]
        self._outside = (scores < low) | (scores > high)
        self._n_outside = self._outside.sum(axis=0)
        self._at_least: dict[bytes, np.ndarray] = {}

    def chance(self, scored: np.ndarray, n_outside: int) -> Chance:
        """`scored` says which of the task's features the speaker was judged on."""
        if scored.tobytes() not in self._at_least:
            n_outside_each = self._n_outside - self._outside[~scored].sum(axis=0)
            counts = np.bincount(n_outside_each, minlength=len(scored) + 2)
            self._at_least[scored.tobytes()] = counts[::-1].cumsum()[::-1] / _SPEAKERS
        at_least = self._at_least[scored.tobytes()]
        return Chance(
            expected_outside=round(int(scored.sum()) * (1 - COVERAGE), 2),
            usual_most_outside=int(np.argmax(at_least <= 1 - COVERAGE)) - 1,
            share_with_as_many=max(float(at_least[n_outside]), 1 / _SPEAKERS),
        )
