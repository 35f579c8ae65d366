"""Reading `consent.md`, whose marked passages are shown only in a study that they are true of."""

import re
from pathlib import Path

from speechnorms.collector.study.settings import Settings
from speechnorms.collector.study.toml_file import StudyError, read_text

_CLOSING = "<!-- end if -->"


def load_consent(path: Path, settings: Settings) -> str:
    """Give the Markdown that speakers agree to. It is sure to tell of voiceprints and engines."""
    engine = settings.recogniser.engine
    # Each topic has whether it applies, and the setting and reason that make it compulsory.
    topics = {
        "voiceprints": (
            settings.voiceprints,
            ("voiceprints = true", "A voiceprint is biometric data"),
        ),
        "engine": (
            engine != "whisper",
            (f'engine = "{engine}"', "That sends their speech to a company"),
        ),
        "follow_ups": (bool(settings.follow_ups), None),
    }
    text = read_text(path)
    for topic, (applies, compulsion) in topics.items():
        opening = f"<!-- if {topic} -->"
        passage = re.compile(rf"(?ms)^ *{opening} *\n((?:(?!<!-- if ).)*?)^ *{_CLOSING} *$\n?")
        is_told = any(map(str.strip, passage.findall(text)))
        text = passage.sub(r"\1" if applies else "", text)
        advice = f"Put that passage between a line {opening} and a line {_CLOSING}."
        if opening in text:
            raise StudyError(f"{path} has a marker that is not one of a pair of lines. {advice}")
        if applies and compulsion and not is_told:
            setting, reason = compulsion
            raise StudyError(
                f"study.toml has {setting}, but {path} has no passage that tells speakers so. "
                f"{reason}, and needs their consent. {advice} The consent.md that "
                "`speechnorms init` writes has one to copy."
            )
    if _CLOSING in text:
        raise StudyError(
            f"{path} has a marker that is not one of a pair of lines. Before each {_CLOSING}, "
            f"put a line <!-- if TOPIC -->, where TOPIC is one of {', '.join(topics)}."
        )
    if not text.strip():
        raise StudyError(f"{path} is empty. Write what speakers agree to.")
    return text
