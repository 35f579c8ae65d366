"""Making a study folder from a template."""

import re
import tomllib
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from speechnorms.analysis.files.atomic import replacing
from speechnorms.collector.study.load import Study, load_study
from speechnorms.collector.study.secret import ensure_secret
from speechnorms.collector.study.toml_file import StudyError
from speechnorms.collector.study.wording import default_wording_toml
from speechnorms.hit_templates import TEMPLATES


def create_study(folder: Path | str, *, template: str = "clac") -> Study:
    """Make a study's folder, overwriting nothing.

    Parameters
    ----------
    folder
        The folder to make. If it exists, it may hold other files, but no study.
    template
        `clac` is CLAC's battery of eleven tasks; `quick` is a vowel, pataka, a repeated word and a
        picture; `voice` is a voice clinic's battery; `cognition` tests language and memory.

    Examples
    --------
    >>> len(create_study("my-study", template="quick").tasks)
    4
    """
    folder = Path(folder)
    templates = resources.files("speechnorms.hit_templates")
    if template not in TEMPLATES:
        raise StudyError(f"There is no template {template!r}. Choose {', '.join(TEMPLATES)}.")
    settings = (templates / template / "study.toml").read_text(encoding="utf-8")
    # A file that the settings name is the template's own, or else one that the templates share.
    files = {
        name: source.read_bytes()
        for name in ["consent.md", *_file_names(tomllib.loads(settings))]
        for source in (templates / name, templates / template / name)
        if source.is_file()
    }
    files |= {"wording.toml": default_wording_toml().encode(), "study.toml": settings.encode()}
    # study.toml is written last, so an interrupted run can be repeated over the files it left.
    for name, content in reversed(files.items()):
        path = folder / name
        if path.exists() and (name == "study.toml" or path.read_bytes() != content):
            raise StudyError(f"{path} exists already. Name a new folder for the study.")
    for name, content in files.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
    study = load_study(folder)
    ensure_secret(study.data_folder)
    return study


def _file_names(value: object) -> Iterator[str]:
    """Find the strings at any depth of the settings that are written as a file's path."""
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _file_names(each)
    elif isinstance(value, str) and re.fullmatch(r"[\w/-]+\.\w+", value):
        yield value
