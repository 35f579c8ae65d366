"""Matching a take to the norms of its task, its stimulus and its method of measuring."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.table import Dataset
from speechnorms.analysis.errors import SpeechnormsError, first_few
from speechnorms.analysis.features.catalogue import LANGUAGE_GROUPS, group_of
from speechnorms.analysis.features.totals import forms_of, is_scored, items_of
from speechnorms.analysis.norms.measurement import (
    BY_HAND,
    LANGUAGE_SETTINGS,
    SETTINGS,
    how_to_match,
    measurement_of,
    revised,
    transcriber_of,
    transcribers,
)
from speechnorms.analysis.norms.reference import (
    Reference,
    ReferenceTask,
)
from speechnorms.analysis.transcribe.transcript import CLAC

# These settings affect only some of the language groups.
_AFFECTED_GROUPS = {"embedding_per": ("embedding",), "embedding_model": ("coherence", "embedding")}
_DISFLUENCIES = ("filler_count", "filler_ratio", "immediate_repetition_ratio")
UNLIKE_TRANSCRIPTS = "the norms were transcribed in another way, and a recogniser drops fillers"
NEEDS_LEXICON = (
    "To score word categories, run `speechnorms measure` on the takes with the norms' lexicon, "
    "and score that table."
)
NEEDS_PARSER = (
    "To score syntax, run `speechnorms measure` on the takes where the syntax extra and "
    "spaCy's English model are installed, and score that table."
)
_MATERIAL = "stimulus_material"  # This digest covers all of a stimulus but its instructions.
_ONE_PROMPT = "Norms hold only for the prompt that they were made with."
_IF_REWORDED = (
    " If only the instructions were reworded, export both corpora again and remake the norms."
)


class NormsMismatchError(SpeechnormsError):
    """The norms were made for another task, prompt or method than these takes."""


def find_task(reference: Reference, name: str) -> ReferenceTask | None:
    """Find a task by name. If either side names no task, the norms' only task matches."""
    if len(reference.tasks) == 1 and not (name and reference.tasks[0].name):
        return reference.tasks[0]
    return next((task for task in reference.tasks if task.name.lower() == name.lower()), None)


def no_such_task(reference: Reference, names: Sequence[str]) -> NormsMismatchError:
    theirs = ", ".join(task.name or "one unnamed task" for task in reference.tasks)
    if not any(names):
        return NormsMismatchError(
            f"The norms are for several tasks: {theirs}. Say which with `task`."
        )
    return NormsMismatchError(
        f"The norms are for {theirs}, and these takes are of {', '.join(names)}. Use norms for "
        "that task. If it is the same task under another name, give that name as `task`."
    )


def tasks_of(
    reference: Reference, table: pd.DataFrame, *, or_none: bool = False
) -> tuple[list[tuple[ReferenceTask, pd.DataFrame]], list[str]]:
    """Return each task that has norms with its rows, and the names of the tasks that have none."""
    names = table["task"].unique().tolist()
    ambiguous = len(names) > 1 and not reference.tasks[0].name
    found = {name: None if ambiguous else find_task(reference, name) for name in names}
    matched = [(task, table[table["task"] == name]) for name, task in found.items() if task]
    if not (matched or or_none):
        raise no_such_task(reference, names)
    for task, rows in matched:
        _check_prompt(task, rows)
    return matched, [name for name, task in found.items() if not task]


def with_norms_names(reference: Reference, table: pd.DataFrame) -> pd.DataFrame:
    """Give each take the name that the norms have for its task's version, such as `rainbow-v2`.

    Versions that differ only in their instructions stand in for each other, where a take's own
    has no norms, or too few speakers for limits.
    """
    if not {_MATERIAL, "stimulus"} <= set(table.columns):
        return table

    @cache
    def name_in_norms(name: str, stimulus: str, material: str) -> str:
        alike = [
            task
            for task in reference.tasks
            if _unversioned(task.name) == _unversioned(name)
            and material in task.asked.get(_MATERIAL, ())
        ]
        own = [t for t in alike if t.has_limits and stimulus in t.asked.get("stimulus", ())]
        return max(own or alike, key=lambda task: task.n_speakers).name if alike else name

    digests = (tables.labels(table, name) for name in ("stimulus", _MATERIAL))
    return table.assign(task=list(map(name_in_norms, table["task"], *digests)))


def _unversioned(task: str) -> str:
    return re.sub(r"-v\d+$", "", task.lower())


def rewordings(matched: Sequence[tuple[ReferenceTask, pd.DataFrame]]) -> list[str]:
    """Give a note if the instructions for any take were not those of the norms."""
    names = [task.name for task, rows in matched if _is_reworded(task, rows).any()]
    note = (
        f"The instructions for {', '.join(names)} were worded otherwise than for the norms. The "
        "text, pictures and timing were the same, but check that the same thing was asked for."
    )
    return [note] if names else []


def _is_reworded(task: ReferenceTask, rows: pd.DataFrame) -> pd.Series:
    if not all(name in rows and name in task.asked for name in ("stimulus", _MATERIAL)):
        return pd.Series(False, rows.index)
    is_known = tables.labels(rows, "stimulus").isin(["", *task.asked["stimulus"]])
    return ~is_known & tables.labels(rows, _MATERIAL).isin(task.asked[_MATERIAL])


def check_items(task: ReferenceTask, rows: pd.DataFrame) -> None:
    """Refuse a take that is of no item of the norms' list, or has another text than that item."""
    texts = tables.labels(rows, "text") if "text" in rows else ""
    given = pd.DataFrame({"form": forms_of(rows), "item": items_of(rows), "text": texts})
    for row, form, item, text in given.drop_duplicates().itertuples():
        theirs = task.plan.items.get(form, {})
        if item not in theirs:
            problem = (
                f"are totals of the items {first_few(list(theirs))}, and this take's task_item is "
                f"{item or 'empty'}"
                if theirs
                else f"have the forms {first_few(list(task.plan.items))}, and this take's "
                f"task_form is {form or 'empty'}"
            )
        elif text and theirs[item] and _canonical("text", text) != _canonical("text", theirs[item]):
            problem = f"have {theirs[item][:60]!r} for {item}, and this take has {text[:60]!r}"
        else:
            continue
        raise NormsMismatchError(
            f"{tables.where(rows, row)}: the norms for {task.name or 'this task'} {problem}. "
            f"{_ONE_PROMPT}"
        )


def check_measurement(reference: Reference, dataset: Dataset) -> list[str]:
    """Refuse settings that differ from the norms'. Return a note if either side has no record."""
    measurement = measurement_of(dataset, reference.features)
    groups = set(map(group_of, reference.features))
    for name in SETTINGS:
        if name in LANGUAGE_SETTINGS and groups.isdisjoint(
            _AFFECTED_GROUPS.get(name, LANGUAGE_GROUPS)
        ):
            continue
        theirs, ours = reference.measurement.get(name), measurement.get(name)
        if name in reference.measurement and name in measurement and ours != theirs:
            raise NormsMismatchError(
                f"The norms were measured with {name} {theirs}, and these takes with {name} "
                f"{ours}. {how_to_match(name, theirs)}"
            )
    if measurement and reference.measurement:
        return []
    return ["No record shows that these values and the norms were measured in the same way."]


def revised_features(reference: Reference, *datasets: Dataset) -> list[str]:
    """List the features whose method has changed, and refuse norms that have no others."""
    names = [
        name
        for name in reference.features
        if any(revised(reference.measurement, each.settings, [name]) for each in datasets)
    ]
    if len(names) == len(reference.features):
        raise NormsMismatchError(
            f"The norms and these takes have different revisions of {first_few(names)}. "
            "Measure both with one version of speechnorms, and make the norms again."
        )
    return names


def check_transcribers(task: ReferenceTask, rows: pd.DataFrame) -> Iterator[str]:
    """Refuse another recogniser than the norms'. Yield a note if only one side was typed."""
    used = rows.filter([*(feature.name for feature in task.features), "transcript_source"])
    theirs = " and ".join(task.transcribers)
    for ours in transcribers(used) if task.transcribers else ():
        if ours in task.transcribers:
            continue
        if ours not in (BY_HAND, CLAC) and not {*task.transcribers} <= {BY_HAND, CLAC}:
            raise NormsMismatchError(
                f"The norms' transcripts come from {theirs}, and these from {ours}. "
                "Measure these again with the norms' `model`, or score the audio itself."
            )
        if is_scored(rows).all() and not any(each.name in _DISFLUENCIES for each in task.features):
            continue  # Each take gets a note on what its transcript does to right answers.
        yield (
            f"The norms' transcripts for {task.name or 'this task'} ({theirs}) were not made as "
            f"some of these were ({ours}). A recogniser drops fillers and repeated words, "
            "so those were not scored, and other language features may differ somewhat."
        )


def unlike_disfluencies(task: ReferenceTask, rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """For each feature of disfluency, mark the takes that were not transcribed as the norms' were.

    A recogniser drops fillers, so anyone whose fillers were typed would seem disfluent.
    """
    if not task.transcribers or "transcript_source" not in rows:
        return {}
    alike = transcriber_of(rows).isin(["", *task.transcribers])
    return dict.fromkeys(_DISFLUENCIES, ~alike.to_numpy())


def _check_prompt(task: ReferenceTask, rows: pd.DataFrame) -> None:
    for name, theirs in task.asked.items():
        stated = tables.labels(rows, name) if name in rows else pd.Series(dtype=str)
        if name == "stimulus":
            stated = stated[~_is_reworded(task, rows)[stated.index]]
        for row, ours in stated[stated != ""].drop_duplicates().items():
            if _canonical(name, ours) not in {_canonical(name, each) for each in theirs}:
                known = " or ".join(theirs)
                is_open = name == "stimulus" and not (_MATERIAL in rows and _MATERIAL in task.asked)
                raise NormsMismatchError(
                    f"{tables.where(rows, row)}: the norms for {task.name or 'this task'} were "
                    f"made with {name} {known[:60]!r}, and this take has {ours[:60]!r}. "
                    f"{_ONE_PROMPT}{_IF_REWORDED * is_open}"
                )


def _canonical(name: str, value: str) -> str:
    """Strip what does not change a prompt: punctuation, a language's region, or a count's `.0`."""
    if name in ("language", "repeats", "time_limit_s"):
        return re.split(r"[-_.]", value)[0]
    return re.sub(r"\W", "", value)
