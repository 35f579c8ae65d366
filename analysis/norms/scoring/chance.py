"""How usual it is for a healthy speaker to have so many values outside their limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import special

from speechnorms.analysis.norms.limits.interval import COVERAGE
from speechnorms.analysis.norms.outside_counts import OutsideCounts
from speechnorms.analysis.norms.reference import ReferenceTask

SEED = 0
_N_SIMULATED = 10_000


@dataclass(frozen=True, kw_only=True)
class Chance:
    expected_outside: float = np.nan
    usual_most_outside: float = np.nan  # 95% of healthy speakers have no more outside than this.
    share_with_as_many: float = np.nan  # the share of healthy speakers with at least as many


class SimulatedTakes:
    """Which features count as outside, in healthy takes with the reference's rank correlations.

    Treating the features as independent would make a count look rarer than it is: when one jitter
    measure is outside, so are the other three.
    """

    def __init__(self, task: ReferenceTask) -> None:
        self._task = task
        self.is_possible = bool(task.gaussian_rank)  # A table of limits has no correlations.
        self.tails = np.array([each.healthy_tails or each.counted_tails for each in task.features])

    def n_outside(self, scored: np.ndarray) -> np.ndarray:
        """Count for each simulated take. `scored` is a mask of the features to count."""
        outside, n_outside = self._outside
        return n_outside - outside[~scored].sum(axis=0, dtype=np.int16)

    @cached_property
    def _outside(self) -> tuple[np.ndarray, np.ndarray]:
        mixing = np.linalg.cholesky(self._task.gaussian_rank)
        rng = np.random.default_rng([SEED, *self._task.name.encode()])
        scores = mixing @ rng.standard_normal((len(mixing), _N_SIMULATED))
        below, above = special.ndtri(self.tails.T)[..., None]
        outside = (scores < below) | (scores > -above)
        return outside, outside.sum(axis=0)


class NullDistribution:
    """The count of a healthy take or visit, by the more cautious of two estimates.

    The simulation knows which features go together. The reference speakers' own counts know how
    uneven people are, and how far their tasks agree.
    """

    def __init__(self, observed: OutsideCounts) -> None:
        self._observed = np.array(observed).reshape(-1, 3)
        self._as_observed = cache(self._scaled_to)  # Many takes have as many values judged.
        self._at_least: dict[tuple[tuple[int, bytes], ...], np.ndarray] = {}

    def chance(self, takes: Sequence[tuple[SimulatedTakes, np.ndarray]], n_outside: int) -> Chance:
        """Say how usual `n_outside` is, given each take's mask of its scored features."""
        key = tuple((id(simulated), scored.tobytes()) for simulated, scored in takes)
        if key not in self._at_least:
            n_scored = sum(int(scored.sum()) for _, scored in takes)
            counts = np.sum([simulated.n_outside(scored) for simulated, scored in takes], axis=0)
            shares = np.bincount(counts, minlength=n_scored + 1) / _N_SIMULATED
            at_least = np.maximum(shares[::-1].cumsum()[::-1], self._as_observed(n_scored))
            self._at_least[key] = at_least.clip(1 / _N_SIMULATED, 1)
        at_least = self._at_least[key]
        expected = sum(simulated.tails[scored].sum() for simulated, scored in takes)
        return Chance(
            expected_outside=round(float(expected), 2),
            usual_most_outside=int(np.sum(at_least > 1 - COVERAGE + 1e-9)) - 1,
            share_with_as_many=float(at_least[n_outside]),
        )

    def _scaled_to(self, n_scored: int) -> np.ndarray:
        """Give the share with at least each count, had the reference `n_scored` values each."""
        if not len(self._observed):
            return np.zeros(n_scored + 1)
        theirs, outside, weights = self._observed.T[..., None]
        scaled = np.round(outside * n_scored / theirs)
        most = int(min(n_scored, max(outside.max(), scaled.max())))  # Nobody would have more.
        counts, drawn = np.arange(most + 1), np.minimum(n_scored, theirs)
        # Fewer values are drawn from a speaker's own, and more are scaled up from them.
        hypergeometric = np.exp(
            _log_choose(outside, counts)
            + _log_choose(theirs - outside, drawn - counts)
            - _log_choose(theirs, drawn)
        )
        shares = np.where(n_scored > theirs, counts == scaled, hypergeometric)
        speakers = np.pad((weights * shares).sum(axis=0), (0, n_scored - most))
        # The new speaker counts too, so no share is claimed to be under one in all of them.
        return (speakers[::-1].cumsum()[::-1] + 1) / (weights.sum() + 1)


def _log_choose(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    """The logarithm of a binomial coefficient. It is -inf where `k` is under 0 or over `n`."""
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)
