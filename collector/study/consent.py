"""Reading `consent.md`, whose marked passages are shown only in a study that they are true of."""

import re
from dataclasses import dataclass
from pathlib import Path

from speechnorms.collector.study.settings import Settings
from speechnorms.collector.study.toml_file import StudyError, read_text

_CLOSING = "<!-- end if -->"


@dataclass(frozen=True, kw_only=True)
class _Topic:
    name: str
    applies: bool
    setting: str = ""  # This is given, with a reason, if speakers must be told.
    reason: str = ""

    @property
    def opening(self) -> str:
        return f"<!-- if {self.name} -->"

    @property
    def passage(self) -> re.Pattern[str]:
        return re.compile(rf"(?ms)^ *{self.opening} *\n((?:(?!<!-- if ).)*?)^ *{_CLOSING} *$\n?")

    @property
    def advice(self) -> str:
        return f"Put that passage between a line {self.opening} and a line {_CLOSING}."


def _topics(settings: Settings) -> list[_Topic]:
    engine = settings.recogniser.engine
    return [
        _Topic(
            name="voiceprints",
            applies=settings.voiceprints,
            setting="voiceprints = true",
            reason="A voiceprint is biometric data",
        ),
        _Topic(
            name="engine",
            applies=engine != "whisper",
            setting=f'engine = "{engine}"',
            reason="That sends their speech to a company",
        ),
        _Topic(name="follow_ups", applies=bool(settings.follow_ups)),
    ]


def refuse_untold(path: Path, settings: Settings) -> None:
    """Raise StudyError unless the consent text tells of the study's voiceprints and engine."""
    text = read_text(path)
    for topic in _topics(settings):
        if topic.applies and topic.reason and not any(map(str.strip, topic.passage.findall(text))):
            raise StudyError(
                f"study.toml has {topic.setting}, but {path} has no passage that tells speakers "
                f"so. {topic.reason}, and needs their consent. {topic.advice} The consent.md that "
                "`speechnorms init` writes has one to copy."
            )


def load_consent(path: Path, settings: Settings) -> str:
    """Give the Markdown that speakers agree to."""
    text, topics = read_text(path), _topics(settings)
    for topic in topics:
        text = topic.passage.sub(r"\1" if topic.applies else "", text)
        if topic.opening in text:
            raise StudyError(
                f"{path} has a marker that is not one of a pair of lines. {topic.advice}"
            )
    if _CLOSING in text:
        names = ", ".join(topic.name for topic in topics)
        raise StudyError(
            f"{path} has a marker that is not one of a pair of lines. Before each {_CLOSING}, "
            f"put a line <!-- if TOPIC -->, where TOPIC is one of {names}."
        )
    if not text.strip():
        raise StudyError(f"{path} is empty. Write what speakers agree to.")
    return text
