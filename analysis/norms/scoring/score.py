"""The steps from new takes to their scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from speechnorms.analysis import tables
from speechnorms.analysis.corpus import Corpora
from speechnorms.analysis.dataset.population import healthy, usable
from speechnorms.analysis.dataset.roles import OF_PART, Controls, Roles, Sexes
from speechnorms.analysis.dataset.table import Dataset, for_python
from speechnorms.analysis.errors import SpeechnormsError, first_few
from speechnorms.analysis.features.catalogue import group_of
from speechnorms.analysis.features.totals import ITEMS, TRIALS
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.files.provenance import Provenance
from speechnorms.analysis.language import syntax, word_categories
from speechnorms.analysis.norms.measurement import measurement_of
from speechnorms.analysis.norms.options import listed
from speechnorms.analysis.norms.reference import FILE, Reference, ReferenceTask
from speechnorms.analysis.norms.scoring import matching
from speechnorms.analysis.norms.scoring.administration import withhold_unlike
from speechnorms.analysis.norms.scoring.cells import (
    check_given_sex,
    check_sexes,
    given_covariates,
    labels_of,
)
from speechnorms.analysis.norms.scoring.chance import SEED
from speechnorms.analysis.norms.scoring.change import changes
from speechnorms.analysis.norms.scoring.feature_rows import FeatureRows, PackedScores
from speechnorms.analysis.norms.scoring.groups.comparison import Comparison, compare_groups
from speechnorms.analysis.norms.scoring.local_controls import LocalControls
from speechnorms.analysis.norms.scoring.published import (
    PublishedFeature,
    PublishedReference,
)
from speechnorms.analysis.norms.scoring.published_table import (
    GivenNorms,
    read_norms,
    unmatched_rows,
    were_made_from,
)
from speechnorms.analysis.norms.scoring.recording import Recordings
from speechnorms.analysis.norms.scoring.summaries import summaries, task_counts
from speechnorms.analysis.norms.scoring.takes import read_takes
from speechnorms.analysis.norms.scoring.task_scores import score_task, uncovered_speakers
from speechnorms.analysis.pages import counted, summary_html
from speechnorms.analysis.parts.columns import Given
from speechnorms.analysis.progress import working
from speechnorms.analysis.sexes import SEX_COLUMNS

_CARRIED = (
    *("speaker", "task", "path", *OF_PART, "visit", "visit_number", "day", "date"),
    *("trial", "take", "task_form", ITEMS, TRIALS),
    *("sex", "gender", "age", "group"),
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Scores:
    """What `score` found: the rows of scores.csv and summary.csv, and notes on them all."""

    rows: FeatureRows  # These give `features` a part at a time.
    takes: pd.DataFrame  # a row for each take
    notes: list[str]
    reference: Reference
    source: Location | None
    provenance: Provenance
    changes: pd.DataFrame | None = None  # These are there if a speaker has several visits.
    comparison: Comparison | None = None  # This is there if `score` was given `compare`.

    @cached_property
    def features(self) -> pd.DataFrame:
        """A row for each take and feature, indexed as `takes`. It is made when first asked for."""
        return self.rows.of(self.takes.index)

    @property
    def summary(self) -> str:
        """How many values lie outside their limits, in a sentence."""
        sentences = [f"Takes: {len(self.takes)}."]
        if n_unmeasured := self.takes["n_unmeasured"].sum():
            sentences.append(f"Values that could not be measured: {n_unmeasured}.")
        if n_incomplete := self.takes["incomplete"].sum():
            sentences.append(f"Takes that therefore have no overall figure: {n_incomplete}.")
        whole = self.takes[~self.takes["incomplete"] & (self.takes["n_scored"] > 0)]
        if len(whole):
            finding = (
                f"Values outside their limits{' in the other takes' if n_incomplete else ''}: "
                f"{whole['n_outside'].sum()} of {whole['n_scored'].sum()}"
            )
            if (expected := whole["expected_outside"]).notna().all():
                finding += f", where healthy speakers would have about {expected.sum():.1f}"
            sentences.append(f"{finding}.")
        elif not self.takes["n_scored"].any():
            sentences.append("No value could be scored.")
        if self.changes is not None:
            called = self.changes["changed"].dropna()
            doubt = "".join(f": {note}" for note in self.changes["note"].mode()[:1] if note)
            sentences.append(
                f"Changes between visits that exceed the MDC: {called.sum()} of the {len(called)} "
                "that could be judged, where stable speakers would have one in twenty."
                if len(called)
                else f"No change between visits could be judged{doubt}."
            )
        return " ".join(sentences)

    @property
    def remarks(self) -> list[str]:
        """The notes, followed by a count of the commonest notes on takes and on values."""
        remarks = list(self.notes)
        of_takes, of_values = self.takes["note"].value_counts(), self.rows.note_counts()
        for name, counts, most in (("take", of_takes, 2), ("value", of_values, 5)):
            commonest = counts[counts.index != ""].head(most)
            remarks += [f"Note on {counted(n, name)}: “{text}”" for text, n in commonest.items()]
        return remarks

    def __repr__(self) -> str:
        return f"<Scores. {self.summary}>"

    def _repr_html_(self) -> str:
        columns = ["speaker", "task", "feature", "value", "lower", "upper", "position", "note"]
        lines, simulated = [self.summary, *self.remarks], self.provenance.simulated
        return summary_html("Scores", lines, self.features[columns], simulated=simulated)


def score(
    takes: Corpora,
    norms: GivenNorms,
    *,
    speaker: str | None = None,
    task: str | None = None,
    sex: str | None = None,
    age: float | str | None = None,
    covariates: Mapping[str, float] | None = None,
    by: str | Sequence[str] | None = None,
    compare: str | None = None,
    local_controls: Corpora | None = None,
    same_microphone: bool = False,
    controls: Controls | None = None,
    roles: Roles | None = None,
    sexes: Sexes | None = None,
    row_per_speaker: bool = False,
    channel: Given = None,
    start_s: Given = None,
    end_s: Given = None,
) -> Scores:
    """Judge new takes against norms.

    Parameters
    ----------
    takes
        A feature table, a corpus or one recording. Audio is measured as the norms were.
    norms
        A folder that `write_norms` wrote, or what `build_norms` returned. Norms for another
        task, stimulus or measurement settings are refused. It may also be a table of limits, as a
        file or a DataFrame, with the columns `feature`, `lower` and `upper`.
    speaker
        Scores only this speaker of a table or corpus, or names the speaker of one recording.
    task, sex, age
        Set on every take, as one recording needs. An age may be a band, such as `"60-69"`.
    covariates
        Values to set on every take, for norms made with `adjust`: `{"education_years": 12}`.
    by
        Use the partitions by these columns, and not each feature's recommended partition or its
        trend with age. Empty for none.
    compare
        A column of groups, such as `"group"`. The result's `comparison` has their tables.
    local_controls
        Other, healthy speakers recorded as `takes` were. Within each partition, values are
        scaled so that these have the reference's mean and SD. Recording conditions are then
        compared with theirs.
    same_microphone
        Says that the takes used the reference's microphone, so that features which follow the
        microphone are judged too.
    controls
        Who of `local_controls` is healthy, as for `build_norms`.
    roles, sexes, row_per_speaker
        As for `build_norms`.
    channel
        The channel of one recording, or of every row that names none, as for `read_audio`.
    start_s, end_s
        The stretch of one recording that holds the task, in seconds or as in `"1:05.5"`.

    Returns
    -------
    The scores, for `write_scores`. Their `features` has a row for each take and feature.

    Examples
    --------
    >>> scores = sn.score("features.csv", "norms", speaker="P01")
    >>> scores.features[["feature", "value", "position"]]
    """
    reference = read_norms(norms)
    check_given_sex(reference, sex)
    given = {"task": task, "sex": sex, "age": f"{age:g}" if isinstance(age, float) else age}
    facts = {name: str(fact) for name, fact in given.items() if fact not in (None, "")}
    facts |= given_covariates(reference, covariates or {})
    declared: dict[str, Any] = {"roles": roles, "sexes": sexes, "row_per_speaker": row_per_speaker}
    declared["channel"] = channel
    speaker = None if speaker is None else str(speaker)
    dataset = read_takes(
        takes,
        reference,
        facts,
        speaker=speaker,
        compare=compare,
        start_s=start_s,
        end_s=end_s,
        **declared,
    )
    local = None
    if local_controls is not None:
        renamed = {"task": task} if task else {}
        local = read_takes(local_controls, reference, renamed, controls=controls, **declared)
        local = healthy(local).dataset
        if not row_per_speaker:
            _check_separate(dataset, local)
    elif controls:
        raise SpeechnormsError("`controls` says who is healthy in `local_controls`. Give both.")
    with working("Scoring"):
        scores = score_dataset(
            dataset,
            reference,
            by=None if by is None else listed(by),
            local=local,
            same_microphone=same_microphone,
        )
        return scores if compare is None else _compared(scores, dataset, compare, norms)


def _compared(scores: Scores, dataset: Dataset, column: str, norms: GivenNorms) -> Scores:
    made = scores.provenance
    found = compare_groups(dataset, column, scores.rows, scores.takes, simulated=made.simulated)
    if were_made_from(norms, dataset):
        note = (
            "The norms were made from this table. Its healthy speakers set the limits themselves, "
            "so the limits fit them better than new speakers, and other groups may seem to differ "
            "more than they do. For a fair comparison, use norms of other speakers."
        )
        found = replace(found, notes=[note, *found.notes])
    settings = {**made.settings, "compare": found.column}
    return replace(scores, comparison=found, provenance=replace(made, settings=settings))


def score_dataset(
    dataset: Dataset,
    reference: Reference,
    *,
    by: Sequence[str] | None = None,
    local: Dataset | None = None,
    same_microphone: bool = False,
    any_conditions: bool = False,
) -> Scores:
    """Do the work of `score`, once the norms are read, and the takes are `as_in_norms`.

    With `any_conditions`, values are judged however they were recorded.
    """
    by = None if by is None else [_partition_column(reference, name) for name in by]
    selection = usable(dataset)
    table = selection.dataset.table
    notes, revised = _checked(reference, selection.dataset, local)
    tasks, remarks = _matched(reference, table)
    notes += selection.notes + remarks
    recordings = None
    if not any_conditions:
        recordings = Recordings(dataset, reference, local, same_microphone=same_microphone)
    packed, counted = [], []
    with threadpool_limits(1):  # On matrices this small, threads only wait for each other.
        for task, index in tasks:
            rows = table.loc[index]
            labels = labels_of(reference, task, rows)
            controls = LocalControls.of(local, reference, task) if local else None
            scores = score_task(task, rows, labels, by, controls, revised)
            withhold_unlike(scores, rows)
            if recordings:
                recordings.withhold_moved(scores)
            counted.append(task_counts(scores))
            packed.append(PackedScores.of(scores, with_normalised=bool(local)))
            del scores  # Only one task's scores are unpacked at a time.
        notes += recordings.notes if recordings else []
        totals = summaries(reference, counted, dataset.table)
        judged = (each.unpacked() for each in packed)
        over_time = changes(judged, table, is_one_microphone=same_microphone or bool(local))

    simulated = reference.simulated or selection.dataset.simulated
    marked = {"simulated": True} if simulated else {}
    who = for_python(table.filter(_CARRIED)).assign(**marked).loc[totals.index]
    features = FeatureRows(
        tasks=packed, who=who, ds_mahalanobis=totals["ds_mahalanobis"], reference=reference
    )
    inputs = {FILE: reference.sha256}
    if isinstance(reference, PublishedReference):
        notes += uncovered_speakers(features)
        inputs = {f"norms: {reference.source}": reference.sha256}
    local_inputs = {f"controls: {k}": v for k, v in local.inputs.items()} if local else {}
    return Scores(
        rows=features,
        takes=pd.concat([who, totals], axis=1),
        changes=None if over_time.table is None else over_time.table.assign(**marked),
        notes=notes + over_time.notes,
        reference=reference,
        source=dataset.path,
        provenance=Provenance(
            command="score",
            settings={"by": by, "local_controls": bool(local), "same_microphone": same_microphone}
            | measurement_of(dataset, reference.features),
            inputs={**dataset.inputs, **local_inputs, **inputs},
            seed=SEED,
            simulated=simulated,
        ),
    )


def _checked(
    reference: Reference, dataset: Dataset, local: Dataset | None
) -> tuple[list[str], list[str]]:
    """Refuse takes that the norms cannot judge. Return notes, and the revised features."""
    notes = matching.check_measurement(reference, dataset)
    if isinstance(reference, PublishedReference):
        if local:
            raise SpeechnormsError(
                "`local_controls` needs the reference's mean and SD, which a table of limits "
                "does not have. Leave it out, or give a folder of norms."
            )
        notes = [*unmatched_rows(reference, dataset.table), *reference.notes_on(dataset)]
    check_sexes(reference, dataset)
    if local:
        matching.check_measurement(reference, local)
        check_sexes(reference, local)
        notes.append("Values were scaled by local controls, which also hides any real difference.")
    if revised := matching.revised_features(reference, *filter(None, [dataset, local])):
        notes.append(
            "Features that were not scored, because the norms measured them by another revision "
            f"of their method: {', '.join(revised)}. Measure both again to score them."
        )
    return notes, revised


def _matched(
    reference: Reference, table: pd.DataFrame
) -> tuple[list[tuple[ReferenceTask, pd.Index]], list[str]]:
    """Give each task that has norms with the index of its rows, and notes on what differs."""
    matched, unmatched = matching.tasks_of(reference, table)
    notes = matching.rewordings(matched)
    notes += [note for task, rows in matched for note in matching.check_transcribers(task, rows)]
    notes += _unscored(table, [task for task, _ in matched], unmatched)
    return [(task, rows.index) for task, rows in matched], notes


def _unscored(
    table: pd.DataFrame, tasks: list[ReferenceTask], unmatched: list[str]
) -> Iterator[str]:
    if unmatched:
        yield f"Tasks that have no norms, and were not scored: {', '.join(unmatched)}."
    features = (feature for task in tasks for feature in task.features)
    # A table's row for an unknown feature has its own note.
    names = dict.fromkeys(
        each.name
        for each in features
        if group_of(each.name) or not isinstance(each, PublishedFeature)
    )
    if absent := [name for name in names if not tables.find_column(table, name)]:
        yield f"Features of the norms that the table lacks: {first_few(absent)}."
        if word_categories.GROUP.name in map(group_of, absent):
            yield matching.NEEDS_LEXICON
        if syntax.GROUP.name in map(group_of, absent):
            yield matching.NEEDS_PARSER


def _partition_column(reference: Reference, name: str) -> str:
    for column in reference.by:
        if column.lower() == name.lower() or {column, name.lower()} == set(SEX_COLUMNS):
            return column
    theirs = ", ".join(reference.by) or "nothing"
    raise SpeechnormsError(f"The norms are partitioned by {theirs}, not by {name}.")


def _check_separate(scored: Dataset, local: Dataset) -> None:
    speakers = scored.table["speaker"]
    if (shared := speakers.str.casefold().isin(local.table["speaker"].str.casefold())).any():
        raise SpeechnormsError(
            f"Speaker {min(speakers[shared])} is both scored and a local control, and would be "
            "flattered by a scale fitted to themselves. Keep the two apart."
        )
