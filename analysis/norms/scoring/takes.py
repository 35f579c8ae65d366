"""What is to be scored, as features: a table as it is, or a corpus or one recording measured."""

import math
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.choices import DEFAULT_ENCODER
from speechnorms.analysis.corpus import Corpora, Corpus, read_corpus
from speechnorms.analysis.dataset.ages import possible_ages
from speechnorms.analysis.dataset.reading import load
from speechnorms.analysis.dataset.roles import Roles
from speechnorms.analysis.dataset.table import Dataset
from speechnorms.analysis.errors import AudioError, SpeechnormsError, first_few
from speechnorms.analysis.features.catalogue import group_of
from speechnorms.analysis.files.atomic import sha256_of
from speechnorms.analysis.files.locations import Location, fetch_if_remote, locate
from speechnorms.analysis.language import word_categories
from speechnorms.analysis.language.liwc_format import EMPATH
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.norms.feature_table import read_features
from speechnorms.analysis.norms.measurement import BY_HAND, LANGUAGE_SETTINGS
from speechnorms.analysis.norms.reference import Reference
from speechnorms.analysis.norms.scoring import matching
from speechnorms.analysis.norms.scoring.administration import as_in_norms
from speechnorms.analysis.norms.scoring.cells import check_sexes
from speechnorms.analysis.norms.scoring.groups.comparison import groups_of
from speechnorms.analysis.norms.scoring.published import PublishedReference
from speechnorms.analysis.norms.scoring.published_table import unmatched_rows
from speechnorms.analysis.parts.columns import Given, part_of
from speechnorms.analysis.parts.part import Part, read_part
from speechnorms.analysis.prompts import BUILT_IN
from speechnorms.analysis.tables.reading import TABLE_SUFFIXES


def read_takes(
    given: Corpora,
    reference: Reference,
    facts: dict[str, str],
    *,
    speaker: str | None = None,
    compare: str | None = None,
    roles: Roles | None = None,
    channel: Given = None,
    start_s: Given = None,
    end_s: Given = None,
    **declared: Any,
) -> Dataset:
    """Read the takes, measure them if need be, and combine them as the norms did.

    `declared` goes to `read_dataset`.
    `facts`, such as the task or the sex, are set on every row. `speaker` picks one speaker's rows,
    or names the speaker of one recording. `start_s` and `end_s` are for one recording.
    """
    given = locate(given) if isinstance(given, str | PathLike) else given
    is_folder = isinstance(given, Location) and given.is_dir()
    part = part_of(channel, start_s, end_s)
    if isinstance(given, Location) and not is_folder and given.suffix.lower() not in TABLE_SUFFIXES:
        named = facts.get("task")
        dataset = _recording(given, part, reference, named, speaker or given.stem).dataset
    elif part.is_stretch:
        raise SpeechnormsError(
            "`start_s` and `end_s` are for one recording. In a manifest, give each row's times "
            "in columns named start_s and end_s."
        )
    elif is_folder or isinstance(given, Corpus):
        dataset = read_corpus(given, roles=roles).dataset
    else:
        dataset = load(given, roles, floats=True)
    needs_measuring = is_folder or not _holds_features(dataset.table, reference)
    dataset = _of_speaker(read_features(dataset, **declared), speaker)
    if "task" in facts and dataset.table["task"].nunique() > 1:
        raise SpeechnormsError("`task` renames the takes' one task, but these are of several.")
    if needs_measuring:
        if compare is not None:
            groups_of(_stated(dataset, facts), compare)  # A refusal comes before the long work.
        # The task keeps its own name until it is measured, since that may say what was asked.
        of_speaker = {name: fact for name, fact in facts.items() if name != "task"}
        corpus = read_corpus(_stated(dataset, of_speaker), channel=channel)
        dataset = measure_as(corpus, reference, facts)
    return as_in_norms(_stated(dataset, facts), reference)


def _stated(dataset: Dataset, facts: dict[str, str]) -> Dataset:
    if not facts:
        return dataset
    rows = dataset.table.drop(columns="gender" if "sex" in facts else [], errors="ignore")
    return read_features(replace(dataset, table=rows.assign(**facts)))


def _of_speaker(dataset: Dataset, speaker: str | None) -> Dataset:
    if speaker is None:
        return dataset
    speakers = dataset.table["speaker"]
    if (theirs := speakers.str.casefold() == speaker.casefold()).any():
        return dataset.where(theirs)
    hint = f"Its speakers are: {first_few(list(speakers.unique()))}."
    if speaker.lstrip("0") in set(speakers):
        hint = f"It has {speaker.lstrip('0')!r}: a spreadsheet keeps no zeros before a number."
    raise SpeechnormsError(f"{dataset.name} has no speaker {speaker!r}. {hint}")


def _holds_features(table: pd.DataFrame, reference: Reference) -> bool:
    measured = any(tables.find_column(table, name) for name in reference.features)
    return measured or "analysed_start_s" in table or not ("path" in table or "transcript" in table)


def measure_as(
    corpus: Corpus, reference: Reference, facts: dict[str, str], *, out: Path | None = None
) -> Dataset:
    """Measure a corpus as the norms were. With `out`, a later call measures only what is new."""
    from speechnorms.analysis.features import measure_corpus

    # Any refusal comes before the measuring, which may take long.
    possible_ages(corpus.rows)
    check_sexes(reference, corpus.dataset)
    named = matching.with_norms_names(reference, corpus.rows.assign(**facts))
    matched, _ = matching.tasks_of(reference, named)
    for task, rows in matched:
        if task.plan.items:
            matching.check_items(task, rows)
    found = (group_of(feature.name) for task, _ in matched for feature in task.features)
    groups = sorted(set(filter(None, found)))
    # Norms hold only the digest of a user's lexicon, so its categories cannot be measured here.
    if word_categories.GROUP.name in groups and reference.measurement.get("lexicon") != EMPATH:
        groups.remove(word_categories.GROUP.name)
        if not groups:
            raise matching.NormsMismatchError(matching.NEEDS_LEXICON)
    if not groups:
        if isinstance(reference, PublishedReference):
            list(unmatched_rows(reference, corpus.rows))  # Its error offers near names.
        raise matching.NormsMismatchError(
            "None of the norms' features is one that speechnorms measures. Give a table of them."
        )
    models = (name for task, _ in matched for name in task.transcribers if name != BY_HAND)
    options = {k: v for k, v in reference.measurement.items() if k in LANGUAGE_SETTINGS}
    options["lexicon"] = None  # The group uses Empath when it is given no other.
    table = measure_corpus(
        corpus,
        out,
        groups=sorted({*groups, "quality"}),
        model=next(models, None),
        encoder=reference.measurement.get("encoder", DEFAULT_ENCODER),
        language_options=LanguageOptions(**options),
        # Norms that name no segmenter are taken to have the default of release 0.1.0.
        segmenter=reference.measurement.get("segmenter", "adaptive"),
    )
    return replace(read_features(table), path=corpus.dataset.path, inputs=corpus.dataset.inputs)


def _recording(
    path: Location, part: Part, reference: Reference, named: str | None, speaker: str
) -> Corpus:
    """Make a corpus of one recording, in which it was asked what the norms' speakers were."""
    from speechnorms.analysis.checks import check_take

    task = matching.find_task(reference, named or "")
    if task is None:
        raise matching.no_such_task(reference, [named or ""])
    if task.plan.items or task.asked.get("task_form", [])[1:]:
        raise matching.NormsMismatchError(
            f"The norms for {task.name} have several items or forms. List the recordings in a "
            "manifest, with the task_item and task_form of each, and score that."
        )
    asked = {name: values[0] for name, values in task.asked.items() if len(values) == 1}
    name = task.name or asked.get("kind") or named or ""
    if "kind" not in asked and name.lower() not in BUILT_IN:
        raise matching.NormsMismatchError(
            "The norms do not say what kind of task they are for, so a recording cannot be "
            "measured for them. List it in a manifest with its kind, and score that. A table of "
            "limits can say it in a column named kind."
        )
    file = fetch_if_remote(path)
    try:
        audio = read_part(file, part)
    except AudioError as error:
        raise AudioError(f"{path}: {error}.") from None
    row = {"path": path.name, "speaker": speaker, "task": name, **asked}
    row |= {"content_units": task.content_units} if task.content_units else {}
    times_s = {"start_s": part.start_s, "end_s": part.end_s}
    row |= {name: str(time_s) for name, time_s in times_s.items() if 0 < time_s < math.inf}
    inputs = {path.name: sha256_of(file)}
    corpus = read_corpus(Dataset(table=pd.DataFrame([row]), columns={}, path=path, inputs=inputs))
    # Only its sound says which task a lone recording is of.
    prompt = corpus.entries[0].prompt
    if (
        not named
        and not (verdict := check_take(audio.samples, audio.rate_hz, prompt, None)).accepted
    ):
        raise matching.NormsMismatchError(
            f"The norms are for {task.name}, a {prompt.kind} task, and {part.named(path)} does not "
            f"sound like one ({verdict.reason}). A very disordered voice or a poor recording can "
            f'cause this. If it is that task, say so with `task="{task.name}"`.'
        )
    return corpus
