"""Features as deviation scores, against norms of other speakers."""

import json
from pathlib import Path

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.norms.reference import FILE, Reference
from speechnorms.analysis.norms.scoring.score import score_source
from speechnorms.analysis.norms.source import Source


def deviation_scores(source: Source, norms: Path, kind: str) -> tuple[pd.DataFrame, list[str], str]:
    """A column for each feature that has norms, indexed as the takes; notes; the norms' hash."""
    scores = score_source(source, Reference.read(norms), norms)
    wide = scores.features.pivot(columns="feature", values=kind).reindex(source.table.index)
    wide = wide.rename(columns=lambda name: tables.require_column(source.table, name))
    return wide, scores.notes, scores.provenance.inputs[FILE]


def refuse_shared_speakers(source: Source, values: pd.DataFrame, norms: Path) -> None:
    """Speakers in the norms lie inside them by construction, which flatters every model.

    Norms keep no IDs, but they keep their input's hash and each partition's extreme values.
    """
    shared = 0
    for task in Reference.read(norms).tasks:
        for feature in task.features:
            if column := tables.find_column(values, feature.name):
                cells = [cell.distribution for cell in feature.cells if cell.distribution]
                ends = {cell.quantiles[end] for cell in cells for end in (0, -1)}
                telling = {f"{end:.12g}" for end in ends if _is_telling(end)}
                shared += len(telling.intersection(f"{value:.12g}" for value in values[column]))
    if shared >= 2 or _made_from(norms) & set(source.inputs.values()):
        raise SpeechnormsError(
            f"The norms in {norms} were made from takes of this table, so their speakers would "
            "look healthy by construction. Use norms of other speakers, or drop --norms and use "
            "--normalise controls, which is fitted inside each training fold."
        )


def _is_telling(value: float) -> bool:
    """Too many digits to recur by chance, and no ratio of small counts."""
    is_ratio = any(abs(value * n - round(value * n)) < 1e-8 for n in range(1, 1000))
    return not is_ratio and float(f"{value:.4g}") != value


def _made_from(norms: Path) -> set[str]:
    record = (norms.parent if norms.is_file() else norms) / "norms.provenance.json"
    try:
        return set(json.loads(record.read_bytes())["inputs"].values())
    except (OSError, ValueError, KeyError):
        return set()
