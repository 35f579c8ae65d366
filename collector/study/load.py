"""A study folder, read whole and checked, so that a mistake shows before a speaker arrives."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from speechnorms.collector.study.consent import load_consent
from speechnorms.collector.study.settings import (
    Settings,
)
from speechnorms.collector.study.tasks import Media, Task, digest_of, load_tasks, material_digest
from speechnorms.collector.study.toml_file import StudyError, explain, read_toml
from speechnorms.collector.study.wording import Wording, load_wording


@dataclass(frozen=True, kw_only=True)
class Study:
    folder: Path
    settings: Settings
    tasks: tuple[Task, ...]  # one for each form of each task
    consent: str  # Markdown
    wording: Wording

    @property
    def data_folder(self) -> Path:
        return self.folder / "data"

    @property
    def version(self) -> str:
        """Changes with any edit to the settings, the consent text or a task's files."""
        of_recruiting = {"last_day", "reward", "minutes", "description"}
        served = self.settings.model_dump_json(
            exclude={"paid": True, "quotas": True, "follow_ups": {"__all__": of_recruiting}}
        )
        parts = [served, self.consent, *(task.stimulus for task in self.tasks)]
        parts += [item.text for task in self.tasks for item in task.items if item.word_list]
        return digest_of("".join(parts).encode())

    @property
    def consent_digest(self) -> str:
        """It differs with voiceprints and the engine, so that neither covers an earlier consent."""
        engine = self.settings.recogniser.engine
        covered = ["voiceprints"] * self.settings.voiceprints + [engine] * (engine != "whisper")
        return digest_of("\0".join([self.consent, *covered]).encode())

    @cached_property
    def media(self) -> dict[str, Media]:
        """Every picture and sound that a browser may be sent, by its digest."""
        items = (item for task in self.tasks for item in task.items)
        return {media.digest: media for item in items for media in item.media}

    @cached_property
    def public_media(self) -> dict[str, Media]:
        """The files that anyone may fetch. Of a scored task, that is only the example."""
        return {
            media.digest: media
            for task in self.tasks
            for item in task.items
            for media in item.media
            if media is item.example or not task.kind.is_scored
        }

    def latest(self, definition: dict[str, Any]) -> dict[str, Any]:
        """Give the study's present definition of the same material, or else this one.

        A mended answer key also serves the takes whose instructions were worded otherwise.
        """
        return self._by_material.get(material_digest(definition), definition)

    @cached_property
    def _by_material(self) -> dict[str, dict[str, Any]]:
        return {material_digest(task.definition): task.definition for task in self.tasks}

    def forms_of(self, name: str) -> list[Task]:
        return [task for task in self.tasks if task.name == name]


def load_study(folder: Path | str) -> Study:
    """Read a study. Raises StudyError, which names each wrong key and says how to fix it."""
    folder = Path(folder).absolute()
    path = folder / "study.toml"
    if not path.is_file():
        raise StudyError(
            f"{folder} has no study.toml. Name a study's folder, or make one: speechnorms init DIR"
        )
    data = read_toml(path)
    try:
        settings = Settings.model_validate(data)
    except ValidationError as error:
        raise explain(path, error, data, Settings) from None
    consent = load_consent(folder / "consent.md", settings)
    tasks = load_tasks(path, settings)
    wording = load_wording(folder / "wording.toml")
    return Study(folder=folder, settings=settings, tasks=tasks, consent=consent, wording=wording)
