"""The steps from new takes to their scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from threadpoolctl import threadpool_limits

from speechnorms.analysis import tables
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.files.provenance import Provenance
from speechnorms.analysis.norms.options import listed
from speechnorms.analysis.norms.partitions import SEX_COLUMNS
from speechnorms.analysis.norms.population import reference_rows
from speechnorms.analysis.norms.reference import FILE, Reference, ReferenceTask
from speechnorms.analysis.norms.scoring import chance, matching
from speechnorms.analysis.norms.scoring.judging import judge
from speechnorms.analysis.norms.scoring.local import Controls
from speechnorms.analysis.norms.scoring.takes import read_takes
from speechnorms.analysis.norms.source import Source
from speechnorms.analysis.norms.variables import first_few
from speechnorms.analysis.progress import working

if TYPE_CHECKING:
    from speechnorms.analysis.norms.results import Norms

Takes = Path | str | pd.DataFrame
_CARRIED = ("speaker", "task", "path", "visit", "take", "sex", "gender", "age", "group")
_COLUMNS = (
    *("feature", "unit", "value", "normalised", "partition", "n_speakers", "median", "lower"),
    *("upper", "percentile", "position", "ds_mstd", "ds_mstd_no_cap", "ds_q123", "ds_ri"),
    *("ds_mahalanobis", "note", "norms_status"),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Scores:
    """What `score` found: the rows of scores.csv and summary.csv, and notes on them all."""

    features: pd.DataFrame  # a row for each take and feature, indexed as `takes`
    takes: pd.DataFrame  # a row for each take
    notes: list[str]
    reference: Reference = field(repr=False)
    source: Location | None
    provenance: Provenance


def score(
    takes: Takes,
    norms: "Path | str | Norms",
    *,
    speaker: str | None = None,
    task: str | None = None,
    sex: str | None = None,
    age: float | str | None = None,
    by: str | Sequence[str] | None = None,
    local_controls: Takes | None = None,
    row_per_speaker: bool = False,
) -> Scores:
    """Judge new takes against norms.

    Parameters
    ----------
    takes
        A feature table, a corpus or one recording. Audio is measured as the norms were.
    norms
        A folder that `write_norms` wrote, or what `build_norms` returned. Norms for another
        task, stimulus or measurement settings are refused.
    speaker
        Scores only this speaker of a table or corpus, or names the speaker of one recording.
    task, sex, age
        Set on every take, as one recording needs. An age may be a band, such as `"60-69"`.
    by
        Partition by these columns, and not by those recommended for each feature. Empty for none.
    local_controls
        Other, healthy speakers recorded as `takes` were. Within each partition, values are
        scaled so that these have the reference's mean and SD.
    row_per_speaker
        Says that each row is another person, so that no `speaker` column is needed.

    Returns
    -------
    The scores, for `write_scores`. Their `features` has a row for each take and feature.
    """
    reference = Reference.read(norms)
    given = {"task": task, "sex": sex, "age": f"{age:g}" if isinstance(age, float) else age}
    stated = tables.as_table(
        pd.DataFrame([{k: str(v) for k, v in given.items() if v not in (None, "")}])
    )
    facts = {name: stated[name].item() for name in stated.columns}
    speaker = None if speaker is None else str(speaker)
    source = read_takes(takes, reference, facts, speaker=speaker, row_per_speaker=row_per_speaker)
    controls = None
    if local_controls is not None:
        renamed = {"task": task} if task else {}
        controls = read_takes(local_controls, reference, renamed, row_per_speaker=row_per_speaker)
        if not row_per_speaker:
            _check_separate(source, controls)
    columns = None if by is None else listed(by)
    with working("Scoring"):
        return score_source(source, reference, by=columns, controls=controls)


def score_source(
    source: Source,
    reference: Reference,
    *,
    by: Sequence[str] | None = None,
    controls: Source | None = None,
) -> Scores:
    """`score`, once the takes and the norms are read."""
    by = None if by is None else [_partition_column(reference, name) for name in by]
    notes = matching.check_measurement(reference, source.measurement)
    if controls:
        matching.check_measurement(reference, controls.measurement)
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
    notes += _unscored(table, [task for task, _ in matched], unmatched)
    judged = []
    with threadpool_limits(1):  # on matrices this small, threads only wait for each other
        for task, rows in matched:
            labels = matching.labels_of(reference, task, rows)
            judged.append(judge(task, rows, labels, by, _controls_of(controls, reference, task)))

    simulated = reference.simulated or tables.is_simulated(table)
    who = table.filter(_CARRIED).assign(**({"simulated": True} if simulated else {}))
    columns = [name for name in _COLUMNS if controls or name != "normalised"]
    features = pd.concat(scores for scores, _ in judged).sort_index(kind="stable")[columns]
    features["n_speakers"] = features["n_speakers"].astype(int)
    summaries = pd.concat(summary for _, summary in judged).sort_index()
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
            inputs={**source.inputs, **local, FILE: reference.sha256},
            seed=chance.SEED,
            simulated=simulated,
        ),
    )


def _unscored(
    table: pd.DataFrame, tasks: list[ReferenceTask], unmatched: list[str]
) -> Iterator[str]:
    if unmatched:
        yield f"Tasks that have no norms, and were not scored: {', '.join(unmatched)}."
    names = dict.fromkeys(feature.name for task in tasks for feature in task.features)
    if absent := [name for name in names if not tables.find_column(table, name)]:
        yield f"Features of the norms that the table lacks: {first_few(absent)}."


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


def _controls_of(
    controls: Source | None, reference: Reference, task: ReferenceTask
) -> Controls | None:
    if controls is None:
        return None
    healthy, _ = reference_rows(controls.table, ["stimulus"])
    matched, _ = matching.tasks_of(reference, healthy)
    rows = next((rows for each, rows in matched if each is task), healthy[:0])
    return Controls(rows=rows, labels=matching.labels_of(reference, task, rows))
