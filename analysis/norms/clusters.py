"""Features that say much the same."""

import numpy as np


def clusters(likeness: np.ndarray, threshold: float) -> list[list[int]]:
    """Sets of features that all correlate at `threshold` or more, the most central one first.

    `likeness` holds the absolute correlation of each pair.
    """
    from scipy.cluster import hierarchy  # slow to import, and seldom needed

    if len(likeness) == 1:
        return [[0]]
    distances = np.maximum(1 - likeness[np.triu_indices(len(likeness), 1)], 0)
    tree = hierarchy.linkage(distances, "complete")
    labels = hierarchy.fcluster(tree, 1 - threshold, "distance")
    order = dict.fromkeys(labels[hierarchy.leaves_list(tree)])
    members = [np.flatnonzero(labels == label) for label in order]
    return [
        each[np.argsort(-likeness[np.ix_(each, each)].sum(axis=0).round(9), stable=True)].tolist()
        for each in members
    ]
