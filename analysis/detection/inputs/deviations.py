"""Features as deviation scores, against norms of other speakers."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.table import Dataset
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.features.catalogue import group_of
from speechnorms.analysis.norms.reference import Reference
from speechnorms.analysis.norms.results import Norms
from speechnorms.analysis.norms.scoring.administration import as_in_norms
from speechnorms.analysis.norms.scoring.published_table import folder_of, were_made_from
from speechnorms.analysis.norms.scoring.score import score_dataset

_BY_CHANCE = 0.001  # matches that are likelier than this are put down to chance
# Averages over a sound's frames, which can take any value. Others come from counts, or may do.
_CONTINUOUS = ("voice", "spectral", "formants", "prosody")


def deviation_scores(
    dataset: Dataset, reference: Reference, kind: str
) -> tuple[pd.DataFrame, list[str]]:
    """Return a column for each feature that has norms, indexed as the takes, and notes."""
    # Gaps that follow the room would give a model one more way to learn the room.
    scores = score_dataset(as_in_norms(dataset, reference), reference, any_conditions=True)
    wide = scores.features.pivot(columns="feature", values=kind).reindex(dataset.table.index)
    return wide.rename(columns=dataset.column), scores.notes


def refuse_shared_speakers(
    dataset: Dataset, values: pd.DataFrame, norms: Path | str | Norms, reference: Reference
) -> None:
    """Speakers in the norms lie inside them by construction, which flatters every model.

    Norms keep no IDs, but they keep their input's hash and some of their figures are one
    speaker's value.
    """
    if were_made_from(norms, dataset) or _shares_values(
        values, _order_statistics(norms, reference)
    ):
        raise SpeechnormsError(
            "The norms were made from takes of this table, so their speakers would look healthy "
            'by construction. Use norms of other speakers, or none with `normalise="controls"`, '
            "which is fitted inside each training fold."
        )


def _order_statistics(norms: Path | str | Norms, reference: Reference) -> dict[str, set[float]]:
    """Collect each feature's figures that are one speaker's value."""
    found: dict[str, set[float]] = defaultdict(set)
    if reference.format == 1:
        for feature in (feature for task in reference.tasks for feature in task.features):
            spreads = [cell.distribution for cell in feature.cells if cell.distribution]
            found[feature.name].update(each.quantiles[end] for each in spreads for end in (0, -1))
        return found
    if isinstance(norms, Norms):
        limits = norms.to_frame()
    elif (path := folder_of(norms) / "norms.csv").is_file():
        limits = tables.read_table(path)
    else:
        return found
    figures = limits.filter(regex="_ci_").apply(pd.to_numeric, errors="coerce")
    figures = figures.where(limits["method"].str.endswith("rank CI"), axis=0)
    is_odd = pd.to_numeric(limits["n_speakers"]) % 2 == 1
    figures["median"] = pd.to_numeric(limits["median"], errors="coerce").where(is_odd)
    for name, row in zip(limits["feature"], figures.to_numpy(float), strict=True):
        found[name].update(row[~np.isnan(row)].tolist())
    return found


def _shares_values(values: pd.DataFrame, theirs: dict[str, set[float]]) -> bool:
    """Whether more of their values are in the table than chance would put there."""
    ends = {
        column: each
        for name, each in theirs.items()
        if (column := tables.find_column(values, name))
    }
    values = values.drop_duplicates()
    # Values with most digits come first, or chance matches of rounded values would drown them.
    matches = sorted(m for column in ends for m in _matches(values[column].dropna(), ends[column]))
    expected, found = np.reshape(matches, (-1, 2)).cumsum(axis=0).T
    sure = found >= 1
    return bool((special.pdtrc(found[sure].astype(int) - 1, expected[sure]) < _BY_CHANCE).any())


def _matches(column: pd.Series, ends: set[float]) -> Iterator[tuple[float, float]]:
    """For each end, the chance that the column has it anyway, and the evidence that it gives.

    A feature that may come from counts has values that recur among strangers, however many
    digits they have. So its own repeats add to the chance, and it takes two matches to be sure.
    """
    name, values, reach = str(column.name), column.to_numpy(), column.std() / 4
    continuous = group_of(name) in _CONTINUOUS and not name.endswith("_time_s")
    recurring = 0 if continuous else column.duplicated(keep=False).mean()
    for end in ends if reach > 0 else ():
        distances = np.abs(values - end)
        last_digit = 10.0 ** int(Decimal(f"{end:.12g}").as_tuple().exponent)
        chance = last_digit * max(1, np.sum(distances < reach)) / (2 * reach)
        matched = distances.min() <= abs(end) * 1e-11 and not _is_ratio(end)
        yield chance + recurring, matched * (1 if continuous else 0.5)


def _is_ratio(value: float) -> bool:
    """Of small counts, which recur however many digits they have. `measure` keeps eight."""
    multiples = abs(value) * np.arange(1, 1000)
    multiples = multiples[multiples < 3000]
    return bool((np.abs(multiples - multiples.round()) <= 5e-8 * multiples).any())
