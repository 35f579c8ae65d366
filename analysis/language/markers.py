"""English discourse markers, told by their neighbours so that punctuation does not matter."""

import re
from collections.abc import Sequence


def _not_after(words: str) -> str:
    return "".join(f"(?<! {word} )" for word in words.split())


_OPENS_CLAUSE = (
    r"(?:(?:i|you|he|she|it|we|they|there|this|the|a|an|let|what|so|well|okay|ok|anyway|yeah|um|uh)"
    r"(?:'\w+)?|that's) "
)
_IN_PLAIN_SENSE = _not_after(
    "the a as very not is it's that's to on my your his her their far top bottom upper lower "
    "think or doing going pretty quite"
)
_UNLESS_ASKED = _not_after("do did if don't")
_MARKER = re.compile(
    r"(?<= )(?:okay|ok|anyways?|anyhow|alright|all right|actually|basically|i mean"
    rf"|{_UNLESS_ASKED}you know|{_IN_PLAIN_SENSE}(?:so|well|right)(?= {_OPENS_CLAUSE}| $))(?= )"
)


def count_markers(words: Sequence[str]) -> int:
    """`words` are in lower case."""
    return len(_MARKER.findall(f" {' '.join(words)} "))
