"""What a fluency task asks for, read from its prompt's text. This module is light to import."""

import re
import unicodedata
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """A letter or a list of items. With neither, the task asks for animals."""

    letter: str = ""
    items: tuple[tuple[str, ...], ...] = ()  # Each item has one or more names.

    @property
    def is_animals(self) -> bool:
        return not (self.letter or self.items)


def target_of(text: str) -> Target | None:
    """Read "animals", "F" or "apple, aubergine/eggplant". Any other text gives None."""
    text = unicodedata.normalize("NFC", text.strip().lower())
    if text == "animals":
        return Target()
    if len(text) == 1 and text.isalpha():
        return Target(letter=text)
    # A line's number would become part of its answer, which nobody would then say.
    text = re.sub(r"(?:^|(?<=[,;\n])) *\d+(?:[.)]\s+|\t)", "", re.sub(r"\s*/\s*", "/", text))
    entries = re.split(r"[,;\t\n،、，]", text)
    items = [
        tuple(name.strip() for name in entry.split("/") if any(map(str.isalnum, name)))
        for entry in entries
    ]
    items = [names for names in items if names]
    return Target(items=tuple(items)) if len(items) > 1 else None
