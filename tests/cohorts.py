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
