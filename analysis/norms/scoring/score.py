"""The steps from new takes to their scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.files.provenance import Provenance
from speechnorms.analysis.files.whole import sha256_of
from speechnorms.analysis.norms.partitions import SEX_COLUMNS
from speechnorms.analysis.norms.population import reference_rows
from speechnorms.analysis.norms.reference import FILE, Reference, ReferenceTask
from speechnorms.analysis.norms.scoring import chance, matching
from speechnorms.analysis.norms.scoring.judging import judge
from speechnorms.analysis.norms.scoring.local import Controls
from speechnorms.analysis.norms.scoring.takes import read_takes
from speechnorms.analysis.norms.source import Source
from speechnorms.analysis.tables.reading import with_our_spelling

Takes = Path | str | pd.DataFrame
_CARRIED = ("speaker", "task", "path", "visit", "take", "sex", "gender", "age", "group")
_COLUMNS = (
    *("feature", "unit", "value", "normalised", "partition", "n_speakers", "median", "lower"),
    *("upper", "percentile", "position", "ds_mstd", "ds_mstd_no_cap", "ds_q123", "ds_ri"),
    *("ds_mahalanobis", "note", "norms_status"),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Scores:
    features: pd.DataFrame  # a row for each take and feature, indexed as `takes`
    takes: pd.DataFrame  # a row for each take
    notes: list[str]
    reference: Reference
    source: Location | None
    provenance: Provenance


def score(
    takes: Takes,
    norms: Path | str,
    *,
    speaker: str | None = None,
    task: str | None = None,
    sex: str | None = None,
    age: float | None = None,
    by: Sequence[str] | None = None,
    local_controls: Takes | None = None,
    row_per_speaker: bool = False,
) -> Scores:
    """Judge new takes against the norms in a folder.

    Parameters
    ----------
    takes
        A feature table, a corpus or one recording. Audio is measured as the norms were.
    norms
        A folder that `write_norms` wrote. Norms for another task, stimulus or measurement
        settings are refused.
    speaker
        Scores only this speaker of a table or corpus, or names the speaker of one recording.
    task, sex, age
        Set on every take, as one recording needs.
    by
        Partition by these columns, and not by those recommended for each feature. Empty for none.
    local_controls
        Other, healthy speakers recorded as `takes` were. Within each partition, values are
        scaled so that these have the reference's mean and SD.
    row_per_speaker
        Says that each row is another person, so that no `speaker` column is needed.
    """
    reference = Reference.read(Path(norms))
    given = {"task": task, "sex": sex, "age": None if age is None else f"{age:g}"}
    stated = with_our_spelling(pd.DataFrame([{k: v for k, v in given.items() if v}])).iloc[0]
    facts = {str(name): value for name, value in stated.items()}
    source = read_takes(takes, reference, facts, speaker=speaker, row_per_speaker=row_per_speaker)
    controls = None
    if local_controls is not None:
        renamed = {"task": task} if task else {}
        controls = read_takes(local_controls, reference, renamed, row_per_speaker=row_per_speaker)
        if not row_per_speaker:
            _check_separate(source, controls)
    return score_source(source, reference, Path(norms), by=by, controls=controls)


def score_source(
    source: Source,
    reference: Reference,
    folder: Path,
    *,
    by: Sequence[str] | None = None,
    controls: Source | None = None,
) -> Scores:
    by = None if by is None else [_partition_column(reference, name) for name in by]
    notes = list(matching.check_measurement(reference, source.measurement))
    if controls:
        list(matching.check_measurement(reference, controls.measurement))
        notes.append("Values were scaled by local controls, which also hides any real difference.")
    table = source.table
    if "accepted" in table and (refused := ~tables.booleans(table, "accepted").fillna(True)).any():
        notes.append(f"Takes that their check refused, and were not scored: {refused.sum()}.")
        table = table[~refused]
    if table.empty:
        raise SpeechnormsError(f"{tables.source_of(table)} has no takes to score.")
    matched, unmatched = matching.tasks_of(reference, table)
    notes += [note for task, rows in matched for note in matching.check_transcribers(task, rows)]
    matched = [(task, matching.comparable(task, rows)) for task, rows in matched]
    if unmatched:
        notes.append(f"Tasks that have no norms, and were not scored: {', '.join(unmatched)}.")
    names = dict.fromkeys(feature.name for task, _ in matched for feature in task.features)
    if absent := [name for name in names if not tables.find_column(table, name)]:
        listed = ", ".join(absent[:8]) + (f" and {len(absent) - 8} more" if absent[8:] else "")
        notes.append(f"Features of the norms that the table lacks: {listed}.")
    judged = [
        judge(task, rows, matching.labels_of(reference, rows), by, _of(controls, reference, task))
        for task, rows in matched
    ]

    simulated = reference.simulated or tables.is_simulated(table)
    who = table.filter(_CARRIED).assign(**({"simulated": True} if simulated else {}))
    columns = [name for name in _COLUMNS if controls or name != "normalised"]
    features = pd.concat(scores for scores, _ in judged).sort_index(kind="stable")[columns]
    features["n_speakers"] = features["n_speakers"].astype(int)
    summaries = pd.concat(summary for _, summary in judged).sort_index()
    stored = (folder.parent if folder.is_file() else folder) / FILE
    local = {f"controls: {k}": v for k, v in controls.inputs.items()} if controls else {}
    return Scores(
        features=pd.concat([who.loc[features.index], features], axis=1),
        takes=pd.concat([who.loc[summaries.index], summaries], axis=1),
        notes=notes,
        reference=reference,
        source=source.path,
        provenance=Provenance(
            command="score",
            settings={"by": by, "local_controls": bool(controls), **source.measurement},
            inputs={**source.inputs, **local, FILE: sha256_of(stored)},
            seed=chance.SEED,
            simulated=simulated,
        ),
    )


def _partition_column(reference: Reference, name: str) -> str:
    for column in reference.by:
        if column.lower() == name.lower() or {column, name.lower()} == set(SEX_COLUMNS):
            return column
    theirs = ", ".join(reference.by) or "nothing"
    raise SpeechnormsError(f"The norms are partitioned by {theirs}, not by {name}.")


def _check_separate(source: Source, controls: Source) -> None:
    healthy, _ = reference_rows(controls.table, ["stimulus"])
    if shared := sorted(set(source.table["speaker"]) & set(healthy["speaker"])):
        raise SpeechnormsError(
            f"Speaker {shared[0]} is both scored and a local control, and would be flattered by a "
            "scale fitted to themselves. Keep the two apart."
        )


def _of(controls: Source | None, reference: Reference, task: ReferenceTask) -> Controls | None:
    if controls is None:
        return None
    healthy, _ = reference_rows(controls.table, ["stimulus"])
    matched, _ = matching.tasks_of(reference, healthy)
    rows = next((rows for each, rows in matched if each is task), healthy[:0])
    return Controls(rows=rows, labels=matching.labels_of(reference, rows))
