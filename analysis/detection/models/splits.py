"""Which speakers train and which are tested. Each row is a speaker."""

import numpy as np

from speechnorms.analysis.errors import SpeechnormsError

Split = tuple[np.ndarray, np.ndarray]  # positions to train on, and to test


def folds(target: np.ndarray, count: int, rng: np.random.Generator, *, groups: bool) -> list[Split]:
    """Folds that are alike in their targets. As many as there are speakers is leave-one-out.

    With `groups`, every training set gets the same number from each group. Otherwise testing a
    patient would leave a model that leans to the controls, and pooled scores of random labels
    would fall far below chance.
    """
    count = min(count, len(target))
    dealt = np.empty(len(target), int)
    dealt[np.lexsort((rng.random(len(target)), target))] = np.arange(len(target)) % count
    training = [dealt != fold for fold in range(count)]
    for members in (target == 0, target == 1) if groups else ():
        fewest = min(np.sum(train & members) for train in training)
        for train in training:
            train[rng.permutation(np.flatnonzero(train & members))[fewest:]] = False
    return [(np.flatnonzero(train), np.flatnonzero(dealt == n)) for n, train in enumerate(training)]


def held_out(target: np.ndarray, share: str, rng: np.random.Generator) -> np.ndarray:
    """A share of the speakers, spread evenly over the target."""
    try:
        fraction = float(share)
    except ValueError:
        fraction = 0
    if not 0 < fraction < 1:
        raise SpeechnormsError(
            f"--holdout is {share!r}. Give a share such as 0.25, or COLUMN=VALUE."
        )
    chosen = np.empty(len(target), bool)
    steps = np.diff(np.floor(np.arange(len(target) + 1) * fraction + 0.5))
    chosen[np.lexsort((rng.random(len(target)), target))] = steps > 0
    return chosen
