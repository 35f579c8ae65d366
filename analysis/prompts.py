"""What a speaker was asked to do, as far as checks and measures need to know."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from speechnorms.analysis.choices import check_choice

# Each file in `kinds` declares one kind of task. Listing them here spares importing them.
KINDS = tuple(sorted(file.stem for file in Path(__file__).with_name("kinds").glob("[!_.]*.py")))
# A speaker holds a vowel, slides its pitch, holds a hiss, repeats syllables quickly, or says words.
Material = Literal["sustained", "glide", "friction", "syllables", "words"]
SPOKEN: tuple[Material, ...] = ("syllables", "words")  # Speech detectors hear none of the others.
# A stimulus is in sight throughout, appears as the recording starts, or is heard or read just once
# before the recording.
Presentation = Literal["shown", "revealed", "once"]

# CHAT files and people write these names in place of a language's BCP 47 code.
_LANGUAGE_NAMES = {
    "de": "deu ger german",
    "en": "eng english",
    "es": "spa spanish",
    "fr": "fra fre french",
    "it": "ita italian",
    "ja": "jpn japanese",
    "nl": "nld dut dutch",
    "pt": "por portuguese",
    "zh": "zho chi cmn chinese mandarin",
}
_LANGUAGE_CODES = {name: code for code, names in _LANGUAGE_NAMES.items() for name in names.split()}


@dataclass(frozen=True, kw_only=True)
class Prompt:
    kind: str  # one of KINDS
    text: str = ""  # what is to be said, or what counts as right; empty if unknown
    repeats: int = 5  # how often a repetition task asks for its word
    language: str = "en"  # a BCP 47 tag such as "en" or "pt-BR"
    time_limit_s: float | None = None  # the countdown, if there was one
    # At this time of the recording, the stimulus appeared or ended. Latencies count from it.
    cue_s: float | None = None

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, KINDS)


def language_code(language: str) -> str:
    """Give the bare code: pt for pt-BR, por or Portuguese."""
    code = re.split("[-_]", language.strip().lower())[0]
    return _LANGUAGE_CODES.get(code, code)


# CLAC uses Van Riper's Grandfather Passage and two sentences of Fairbanks's Rainbow Passage.
_GRANDFATHER = (
    "You wish to know all about my grandfather. Well, he is nearly 93 years old, yet he still "
    "thinks as swiftly as ever. He dresses himself in an old black frock coat, usually several "
    "buttons missing. A long beard clings to his chin, giving those who observe him a pronounced "
    "feeling of the utmost respect. When he speaks, his voice is just a bit cracked and quivers "
    "a bit. Twice each day he plays skillfully and with zest upon a small organ. Except in the "
    "winter when the snow or ice prevents, he slowly takes a short walk in the open air each "
    "day. We have often urged him to walk more and smoke less, but he always answers, "
    "‘Banana oil!’ Grandfather likes to be modern in his language."
)
_RAINBOW = (
    "The rainbow is a division of white light into many beautiful colors. These take the shape "
    "of a long round arch, with its path high above, and its two ends apparently beyond the "
    "horizon."
)
_WORDS = ("artillery", "catastrophe", "impossibility")

#: The prompt of each task of the ready studies and of the CLAC release, by the task's name.
#: A manifest needs no `kind` for these tasks.
BUILT_IN: dict[str, Prompt] = {
    "counting_1_to_20": Prompt(kind="sequence", text=" ".join(map(str, range(1, 21)))),
    "days_of_the_week": Prompt(
        kind="sequence", text="Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
    ),
    **{
        picture: Prompt(kind="spontaneous")
        for picture in ("street_market", "campsite", "cookie_theft", "picnic")
    },
    "grandfather": Prompt(kind="reading", text=_GRANDFATHER),
    "rainbow": Prompt(kind="reading", text=_RAINBOW),
    # This take holds three words, five times each, so it is a sequence and not one word to count.
    "repeat_5_times": Prompt(
        kind="sequence", text=" ".join(word for word in _WORDS for _ in range(5))
    ),
    **{f"repeat_5_times_{word}": Prompt(kind="repetition", text=word) for word in _WORDS},
    "smr": Prompt(kind="ddk", text="pataka"),
    "max_phonation": Prompt(kind="vowel"),
}
