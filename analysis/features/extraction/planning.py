"""Which features a run measures, and what is left to measure in each row of its corpus."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import cloudpickle

from speechnorms.analysis.choices import Preset, check_choice
from speechnorms.analysis.corpus import Corpus
from speechnorms.analysis.errors import SpeechnormsError, TableError
from speechnorms.analysis.feature_group import Feature, RunOptions
from speechnorms.analysis.features.catalogue import BUILT_IN_GROUPS, GROUPS, LANGUAGE_GROUPS
from speechnorms.analysis.features.extraction.job import GroupJob, Job, Result, failure
from speechnorms.analysis.jobs.cache import EXPORTED, ResultCache
from speechnorms.analysis.jobs.executor import cause_of
from speechnorms.analysis.jobs.installation import ACOUSTIC, LANGUAGE, digest, model_identity
from speechnorms.analysis.jobs.user_code import pickle_with_identity
from speechnorms.analysis.kinds import TASK_KINDS
from speechnorms.analysis.language.content_units import ContentUnit, units_for
from speechnorms.analysis.language.text import Text
from speechnorms.analysis.transcribe.transcript import TranscriptResult
from speechnorms.analysis.transcribe.turns import Excerpt

_log = logging.getLogger(__name__)


def chosen_features(
    corpus: Corpus,
    said: Sequence[TranscriptResult],
    groups: Sequence[str] | str | None,
    options: RunOptions,
) -> list[Feature]:
    """List the features to measure. A vector has hundreds of columns, so it must be named."""
    names = groups.split(",") if isinstance(groups, str) else groups or ()
    asked = [name.strip().lower() for name in names if name.strip()]
    for group in asked:
        check_choice("group", group, GROUPS)
    if not asked:
        has_audio = any(entry.has_audio for entry in corpus.entries)
        has_chat = any(each.transcript and each.transcript.chat for each in said)
        asked = [
            name
            for name, each in GROUPS.items()
            if (each.is_default() if callable(each.is_default) else each.is_default)
            if not each.is_vector
            if (has_audio or name in LANGUAGE_GROUPS) and (has_chat or not each.needs_chat)
        ]
    for name, each in GROUPS.items():
        if (setting := each.own_setting) and setting.is_given and setting.is_given(options):
            asked.append(name)
    kinds = {entry.prompt.kind for entry in corpus.entries}
    features = [
        feature
        for group in GROUPS
        if group in asked
        for feature in GROUPS[group].features_with(options)
        if any(TASK_KINDS[kind].gets(feature) for kind in kinds)
    ]
    if not features:
        raise SpeechnormsError(
            f"{corpus.manifest} has only {', '.join(sorted(kinds))} tasks, on which "
            f"{', '.join(asked)} is not measured. Choose other groups."
        )
    return features


class Planner:
    def __init__(
        self, corpus: Corpus, features: list[Feature], segmenter: Preset, options: RunOptions
    ) -> None:
        self._options, self._encoder = options.language, options.encoder
        self._entries, self._segmenter = corpus.entries, segmenter
        self._groups: dict[str, list[GroupJob]] = {name: [] for name in TASK_KINDS}
        self.kinds_of_words: set[str] = set()
        self.own_settings: dict[str, str] = {}  # of the groups that have one, by its name
        for group in map(_group_job, dict.fromkeys(feature.group for feature in features)):
            if setting := GROUPS[group.name].own_setting:
                value = self.own_settings[setting.name] = setting.value(options)
                group = replace(group, setting_identity=model_identity(value))
            members = [feature for feature in features if feature.group == group.name]
            for name, kind in TASK_KINDS.items():
                if wanted := tuple(feature.name for feature in members if kind.gets(feature)):
                    self._groups[name].append(replace(group, features=wanted))
                    if group.name in LANGUAGE_GROUPS and not GROUPS[group.name].needs_chat:
                        self.kinds_of_words.add(name)
        self.needs_words = any(feature.group in LANGUAGE_GROUPS for feature in features)
        cells = corpus.rows.reindex(columns=["task", "content_units", "language"], fill_value="")
        self._languages = cells["language"].tolist()
        self._units = [
            _units(corpus, task, cell) if self.needs_words else ()
            for task, cell in zip(cells["task"], cells["content_units"], strict=True)
        ]
        self._lacking: dict[str, str] = {}

    def job(self, index: int, said: TranscriptResult) -> Job:
        """Make the row's job, with every group that its kind gets."""
        entry, given = self._entries[index], said.excerpt or Excerpt()
        text = None
        if said.transcript:
            language = self._languages[index] or given.language
            text = Text(
                text=said.transcript.text,
                prompt=replace(entry.prompt, language=language or entry.prompt.language),
                duration_s=given.duration_s,
                timed_words=said.transcript.words,
                content_units=self._units[index],
                chat=said.transcript.chat,
                options=self._options,
            )
        return Job(
            # Words a minute must not be timed on the sound of other speakers and tasks either.
            path=entry.path if entry.has_audio and not given.unknown_turns else None,
            part=entry.part,
            prompt=entry.prompt,
            sex=entry.sex,
            segmenter=self._segmenter,
            encoder=self._encoder,
            groups=tuple(self._groups[entry.prompt.kind]),
            text=text,
            left_out_s=given.left_out_s,
        )

    def impossible(
        self, job: Job, said: TranscriptResult, known: dict[str, Result]
    ) -> dict[str, Result]:
        """Give the failures that are certain without opening the recording."""
        results: dict[str, Result] = {}
        was_read = bool(said.excerpt and said.excerpt.unknown_words)
        for group in (group for group in job.groups if group.name not in known):
            if group.name in LANGUAGE_GROUPS:
                reason = "" if job.text else said.reason or "there is no transcript"
            else:
                reason = "" if job.path else said.unknown_turns or "there is no recording"
            if reason:
                results |= failure([group], reason, had_input=was_read)
            elif reason := self._lacks(group.name):
                results |= failure([group], reason, had_input=True)
        return results

    def _lacks(self, group: str) -> str:
        """Say what the group lacks. This is asked only when a row needs it, as it may download.

        Groups that need the same thing share their `prepare`, and get one warning.
        """
        if group not in self._lacking:
            prepare = GROUPS[group].prepare
            planned = dict.fromkeys(job.name for jobs in self._groups.values() for job in jobs)
            alike = [name for name in planned if GROUPS[name].prepare is prepare]
            reason = ""
            try:
                if prepare:
                    prepare(self._options)
            except Exception as error:  # A registered group may raise anything.
                reason = cause_of(error)
                names, verb = " and ".join(alike).capitalize(), "are" if alike[1:] else "is"
                _log.warning("%s %s left out. %s", names, verb, reason)
            self._lacking |= dict.fromkeys(alike, reason)
        return self._lacking[group]


def _units(corpus: Corpus, task: str, cell: str) -> tuple[ContentUnit, ...]:
    try:
        return units_for(task, cell)
    except SpeechnormsError as error:
        raise TableError(f"{corpus.manifest}, content_units of {task}: {error}") from None


def _group_job(name: str) -> GroupJob:
    if name in BUILT_IN_GROUPS:
        return GroupJob(name=name, features=(), pickled=cloudpickle.dumps(GROUPS[name]))
    try:
        pickled, identity = pickle_with_identity(GROUPS[name])
    except Exception as error:  # Each object raises what it likes when it cannot be pickled.
        raise SpeechnormsError(
            f"The group {name} cannot be sent to the worker processes ({error}). "
            "Create such an object inside its `measure` function."
        ) from error
    return GroupJob(name=name, features=(), pickled=pickled, code_identity=identity)


class SavedResults:
    """Caches each group's result for a take, under a key that holds all that decides it.

    Of the `nearby` caches it reads only those of exports.
    """

    def __init__(self, saved: ResultCache, nearby: Sequence[Path]) -> None:
        self._saved, self._exported = saved, [file for file in nearby if file.name == EXPORTED]
        self._model_identity = cache(model_identity)  # A model's files are hashed once in a run.

    def get(self, row: int, job: Job) -> dict[str, Result]:
        groups = {key: group for group, key in self._keys(job).items()}
        found = self._saved.get(row, groups, self._exported)
        return {groups[key]: Result(**value) for key, value in found.items()}

    def put(self, row: int, sha256: str, job: Job, results: dict[str, Result]) -> None:
        keys = self._keys(job)
        kept = {keys[group]: vars(each) for group, each in results.items() if not each.failed}
        self._saved.put(row, sha256, kept)

    def _keys(self, job: Job) -> dict[str, str]:
        take = digest((job.prompt, job.segmenter, job.left_out_s))
        sound, words = digest((take, job.sex, ACOUSTIC.identity)), ""
        if job.text:
            model = self._model_identity(job.text.options.embedding_model)
            words = digest((take, job.text, model, LANGUAGE.identity))
        return {
            group.name: f"{group.name} {words if group.name in LANGUAGE_GROUPS else sound} "
            f"{len(group.features)} {group.code_identity}{group.setting_identity}"
            for group in job.groups
        }
