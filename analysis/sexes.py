"""Which answers mean female and male. This module is quick to import."""

import re
from functools import lru_cache
from unicodedata import normalize

SEX_COLUMNS = ("sex", "gender")  # Either stands in for the other.
SEXES = ("female", "male")

_LETTERS = {"f": "female", "w": "female", "m": "male"}
_WORDS = {"female": "female", "woman": "female", "male": "male", "man": "male"}
_OTHER_ANSWERS = ("other", "nonbinary", "diverse", "intersex", "prefernotto", "rathernot")


@lru_cache(maxsize=1000)
def plain_sex(answer: str) -> str:
    """Return `female` or `male` if the answer plainly says so, and else the answer in lower case.

    An answer that only adds words, such as `male_masculine`, counts. One that names both does not.
    """
    answer = normalize("NFKC", answer).strip().rstrip(".").lower()
    words = re.findall(r"[^\W_]+", answer)
    named = {_WORDS[word] for word in words if word in _WORDS}
    if len(named) == 1 and words[0] in _WORDS:
        return named.pop()
    return _LETTERS.get(answer, answer)


def is_understood(sex: str) -> bool:
    """Whether a result of `plain_sex` is a sex, or plainly another answer."""
    return sex in ("", *SEXES) or re.sub(r"[\W_]", "", sex).startswith(_OTHER_ANSWERS)
