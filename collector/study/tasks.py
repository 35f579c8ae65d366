"""A study's tasks as they are served: each form, with its items, its files and its digest."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from speechnorms.analysis.files.locations import file_named
from speechnorms.analysis.kinds import TASK_KINDS, TaskKind
from speechnorms.analysis.prompts import Prompt
from speechnorms.collector.study.settings import Settings
from speechnorms.collector.study.task_settings import TaskSettings, part_named
from speechnorms.collector.study.toml_file import StudyError, read_text

# Formats that every browser shows or plays.
_SOUND_TYPES = {".mp3": "audio/mpeg", ".wav": "audio/wav", ".flac": "audio/flac"}
_MEDIA_TYPES = {
    "picture": {
        ".svg": "image/svg+xml",
        ".png": "image/png",
        ".jpg": "image/jpeg",
        ".jpeg": "image/jpeg",
        ".gif": "image/gif",
        ".webp": "image/webp",
    },
    "example": _SOUND_TYPES,
    "audio": _SOUND_TYPES,
    "text": {".txt": "text/plain"},
}


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def stimulus_digest(definition: dict[str, Any]) -> str:
    """Digest all of a task's definition that can change how a person speaks.

    The answer key cannot, so a researcher may mend it while the takes keep their stimulus.
    """

    def presented(part: dict[str, Any]) -> dict[str, Any]:
        hidden = ["content_units"]
        if TASK_KINDS[definition["kind"]].is_answer_key(part["text"]):
            hidden.append("text")
        return {key: value for key, value in part.items() if key not in hidden}

    covered = presented(definition)
    if "items" in covered:
        covered["items"] = {name: presented(item) for name, item in covered["items"].items()}
    return digest_of(json.dumps(covered, sort_keys=True).encode())


def material_digest(definition: dict[str, Any]) -> str:
    """Digest the stimulus without its instructions, so that rewording them leaves it as it is."""
    return stimulus_digest({key: definition[key] for key in definition if key != "instructions"})


def item_definition(definition: dict[str, Any], item: str) -> dict[str, Any]:
    """Give the part of a definition that holds this item's text and files."""
    return dict(definition["items"][item] if item else definition)


def prompt_of(definition: dict[str, Any], item: str = "", cue_s: float | None = None) -> Prompt:
    kind = definition["kind"]
    return Prompt(
        kind=kind,
        text=item_definition(definition, item)["text"],
        repeats=definition["repeats"],
        language=definition["language"],
        time_limit_s=definition["seconds"] if TASK_KINDS[kind].is_scored else None,
        cue_s=cue_s,
    )


@dataclass(frozen=True, kw_only=True)
class Media:
    """A file that a task names. It is held in memory, so its digest is of what is served."""

    name: str  # as `study.toml` has it
    digest: str
    content: bytes
    media_type: str


@dataclass(frozen=True, kw_only=True)
class Item:
    """What one recording asks for. A task without items has one, whose name is empty."""

    name: str
    text: str  # what is to be said, or what counts as right
    shown: str  # the words that the page shows, which for a scored task are never its answers
    content_units: str
    picture: Media | None = None
    audio: Media | None = None
    example: Media | None = None
    word_list: Media | None = None  # the file that `text` was read from

    @property
    def media(self) -> list[Media]:
        """The files that a browser is sent."""
        return [each for each in (self.picture, self.audio, self.example) if each]


@dataclass(frozen=True, kw_only=True)
class Task:
    """One form of a task. A task without forms has one, whose `form` is empty."""

    settings: TaskSettings  # with the form's keys in place of the task's own
    form: str
    language: str
    items: tuple[Item, ...]
    recalled: "Task | None" = None  # the story that a delayed recall asks for

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def kind(self) -> TaskKind:
        return TASK_KINDS[self.settings.kind]

    @property
    def n_steps(self) -> int:
        return len(self.items) * self.settings.trials

    @cached_property
    def definition(self) -> dict[str, Any]:
        """What the database keeps of the task: all that is shown or played, and the answer key.

        A key that the first release lacked appears only if it is used, so digests stay the same.
        """
        keys = {"name", "kind", "instructions", "repeats", "seconds"}
        definition = self.settings.model_dump(include=keys) | {"language": self.language}
        if self.items[0].name:
            definition |= {"text": "", "show": None, "picture": None, "example": None}
            definition["items"] = {item.name: self._defined(item) for item in self.items}
        else:
            definition |= self._defined(self.items[0])
        if self.form:
            definition["form"] = self.form
        if self.recalled:
            definition["recalls"] = self.recalled.name
            definition["recalled_material"] = material_digest(self.recalled.definition)
        return definition

    @cached_property
    def stimulus(self) -> str:
        """Names this version of the task. Norms belong to one stimulus."""
        return stimulus_digest(self.definition)

    def prompt_of(self, item: Item) -> Prompt:
        return prompt_of(self.definition, item.name)

    # This is the prompt of the task's first or only item.
    @property
    def prompt(self) -> Prompt:
        return self.prompt_of(self.items[0])

    def _defined(self, item: Item) -> dict[str, Any]:
        is_plain = not (self.kind.is_scored or self.form or item.name)
        defined = {
            "text": item.text,
            "show": self.settings.show if is_plain else item.shown,
            "picture": item.picture and item.picture.digest,
            "example": item.example and item.example.digest,
        }
        if item.audio:
            defined["audio"] = item.audio.digest
        if item.content_units and not is_plain:
            defined["content_units"] = item.content_units
        return defined


def load_tasks(settings_path: Path, settings: Settings) -> tuple[Task, ...]:
    """Read the files of every form of every task, in the order written."""
    tasks: list[Task] = []
    for task in settings.tasks:
        if task.recalls:
            tasks += [_delayed(task, story) for story in tasks if story.name == task.recalls]
            continue
        for form_name, form in task.by_form().items():
            where = f'{settings_path}: task "{task.name}": '
            items = tuple(
                _item(settings_path.parent, where + part_named(form_name, name), name, item)
                for name, item in form.by_item().items()
            )
            tasks.append(
                Task(settings=form, form=form_name, language=settings.language, items=items)
            )
            for item in items:
                if fault := tasks[-1].kind.text_fault(tasks[-1].prompt_of(item)):
                    raise StudyError(f"{where}{part_named(form_name, item.name)}{fault}")
    return tuple(tasks)


def _delayed(task: TaskSettings, story: Task) -> Task:
    items = tuple(
        Item(name=item.name, text=item.text, shown="", content_units=item.content_units)
        for item in story.items
    )
    return replace(story, settings=task, items=items, recalled=story)


def _item(folder: Path, where: str, name: str, item: TaskSettings) -> Item:
    text, word_list, kind = item.text, None, TASK_KINDS[item.kind]
    if kind.presentation == "revealed" and text.lower().endswith(".txt"):
        word_list = _media(folder, where, "text", text)
        lines = read_text(file_named(folder, text)).splitlines()
        text = ", ".join(filter(None, map(str.strip, lines)))
        if not kind.is_answer_key(text):
            raise StudyError(f"{where}{item.text} holds no list. Write one answer on each line.")
    is_hidden = kind.is_answer_key(text) or item.audio
    shown = item.show if item.show is not None else "" if is_hidden else text
    if kind.is_scored and not (shown or item.picture or item.audio):
        raise StudyError(
            f"{where}the speaker would be shown nothing, as a list of answers is never shown. "
            'Add what they are to see, as in show = "Fruits".'
        )
    files = {
        key: _media(folder, where, key, file)
        for key in ("picture", "audio", "example")
        if (file := getattr(item, key))
    }
    return Item(
        name=name,
        text=text,
        shown=shown,
        content_units=item.content_units,
        word_list=word_list,
        **files,
    )


def _media(folder: Path, where: str, key: str, name: str) -> Media:
    where = f"{where}{key} is {name!r}"
    if any(character in name for character in "\b\t\n\f\r"):
        raise StudyError(f"{where}, and TOML reads its backslash as an escape. Write / instead.")
    path, types = file_named(folder, name), _MEDIA_TYPES[key]
    suffix = path.suffix.lower()
    if suffix not in types:
        raise StudyError(f"{where}, which some browsers cannot open. Use {', '.join(types)}.")
    if not path.is_file():
        raise StudyError(f"{where}, but there is no {path}. Put the file there, or fix the name.")
    content = path.read_bytes()
    if suffix in (".svg", ".txt"):  # Git on Windows changes line ends, but not the meaning.
        content = content.replace(b"\r\n", b"\n")
    return Media(name=name, digest=digest_of(content), content=content, media_type=types[suffix])
