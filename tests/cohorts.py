"""Feature tables of made-up speakers, with a known difference between two groups or none."""

import numpy as np
import pandas as pd


def cohort(speakers=40, takes=1, features=4, shift=0.0, seed=0, patients=0.5):
    """Takes lie close to their speaker's own values. Patients' `m0` is `shift` SDs higher."""
    rng = np.random.default_rng(seed)
    ill = rng.permutation(speakers) < speakers * patients
    own = rng.normal(size=(speakers, features))
    own[:, 0] += shift * ill
    values = own.repeat(takes, axis=0) + rng.normal(0, 0.05, (speakers * takes, features))
    people = {
        "speaker": [f"s{seed}-{n:03}" for n in range(speakers)],
        "group": np.where(ill, "patient", "Control"),
        "age": rng.integers(30, 80, speakers),
        "sex": rng.choice(["F", "M"], speakers),
    }
    rows = pd.DataFrame({name: np.repeat(cells, takes) for name, cells in people.items()})
    return rows.join(pd.DataFrame(values).add_prefix("m"))


def uneven_visits(speakers, seed, tasks=3, features=20, noisy_share=0.15):
    """Healthy visits. A speaker's tasks agree, and some speakers spread twice as far on all."""
    rng = np.random.default_rng(seed)
    spread = np.where(rng.random((speakers, 1)) < noisy_share, 2, 1)
    own = 0.5 * rng.normal(size=(speakers, 1)) + 0.6 * rng.normal(size=(speakers, features))
    names = [f"s{seed}-{n}" for n in range(speakers)]
    takes = (
        pd.DataFrame(spread * (own + 0.6 * rng.normal(size=own.shape)))
        .add_prefix("m")
        .assign(speaker=names, task=f"t{task}")
        for task in range(tasks)
    )
    return pd.concat(takes, ignore_index=True)


def whole_visits(speakers, seed, kinds=("spontaneous", "reading", "repetition", "ddk", "vowel")):
    """Healthy visits with a task of each kind. Each built-in feature is Gaussian, at 10 ± 1."""
    from speechnorms.analysis.features.catalogue import CATALOGUE

    rng = np.random.default_rng(seed)
    ours = [each for each in CATALOGUE.values() if each.group not in ("quality", "embedding")]
    takes = []
    for kind in kinds:
        names = [each.name for each in ours if kind in each.kinds]
        values = pd.DataFrame(rng.normal(10, 1, (speakers, len(names))), columns=names)
        people = {"speaker": [f"s{seed}-{n}" for n in range(speakers)], "group": "control"}
        takes.append(values.assign(**people, task=f"my_{kind}", kind=kind))
    return pd.concat(takes, ignore_index=True)


# Each of these takes a generator, a speaker's level (Gaussian) and a size, and gives their values.
STABLE_SHAPES = {
    "gaussian": lambda rng, own, size: 20 + 2 * own + rng.normal(size=size),
    "log_normal": lambda rng, own, size: np.exp(0.8 * own + rng.normal(0, 0.4, size)),
    "skewed_speakers": lambda rng, own, size: 5 + np.exp(own) + rng.normal(0, 0.4, size),
    "skewed_error": lambda rng, own, size: 10 + own + rng.exponential(size=size),
    "gamma": lambda rng, own, size: rng.gamma(3, np.exp(0.6 * own), size),
    "counts": lambda rng, own, size: rng.poisson(np.exp(2 + 0.5 * own), size),
    "heavy_tails": lambda rng, own, size: 2 * own + rng.standard_t(4, size),
    "practice": lambda rng, own, size: 2 * own + rng.normal(size=size) + np.arange(size[1]) / 2,
}


def stable_visits(speakers, seed, visits=2):
    """Healthy speakers who come every 30 days and do not change, on a feature of each shape."""
    rng = np.random.default_rng(seed)
    values = {
        name: shape(rng, rng.normal(size=(speakers, 1)), (speakers, visits)).ravel()
        for name, shape in STABLE_SHAPES.items()
    }
    numbers = np.tile(np.arange(visits), speakers)
    names = np.repeat([f"s{seed}-{n}" for n in range(speakers)], visits)
    return pd.DataFrame(
        {"speaker": names, "visit_number": numbers + 1, "day": 30 * numbers} | values
    )
