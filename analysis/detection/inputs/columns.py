"""Which columns a model may see, and why not the others."""

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.detection.options import Options
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.features.catalogue import group_of
from speechnorms.analysis.norms.variables import feature_values

_CLINICAL = re.compile(
    r"""(mds)?updrs.* | vhi | rsi | mmse | moca | cdr | adas | faq | bdi | phq | gad | hamd | hdrs
    | madrs | ymrs | panss | sans | saps | bprs | alsfrsr? | edss | uhdrs | nihss | wab | aq | bnt
    | grbas | capev | hoehn | yahr | hy | ledd? | dose | dosage | medication | severity | stage
    | grade | score | scale | rating | diagnos.* | dx | disease | onset | symptoms? | outcome
    | target | label | class | group | status | patient | iq | apoe | smok.* | pack""",
    re.VERBOSE,
)
_CIRCUMSTANCE = re.compile(
    r"age | sex | gender | male | female | educ.* | years? | yrs | months | weeks? | days | income"
    r"| snr | gain | codec | device | mic(rophone)? | room | site | clinic | hospital | session"
    r"| visit | analysed | bytes | idx",
    re.VERBOSE,
)
_FILE_FACT = re.compile(
    r"test_time|time|noise_floor.*|bandwidth.*|(file|audio|recording)_.*|duration(_m?s(ec)?)?"
)
# Words of a name, which may be run together as in `nsyll`, `wordcount` and `minf0`.
_COUNTED_IN_SPEECH = re.compile(
    r"""(n|nr|num|total)?
    (word|token|type|lemma|syll|syllable|phone|phoneme|vowel|consonant|utterance|sentence|clause
    | phrase|turn|segment|unit|pause|silence|breath|filler|um|uh|hesitation|repetition|repair
    | revision|stutter|(dis|dys)fluenc(y|ie)|(pro)?noun|(ad)?verb|adjective|preposition|conjunction
    | determiner|pulse|period|break|frame|formant|(un)?voiced) s? (count|rate)?
    | (mean|median|min|max)? (pitch|jitter|shimmer|hnr|cpps?|spl|mfcc|mpt|vot|f)
    | (speech|speaking|articulation|reading|ddk)rate | wc | k?hz | db | ms | wpm""",
    re.VERBOSE,
)
_NO_MEASURE = "identifier, covariate, recording fact or text"
_CLINICAL_SCORE = "a clinical score or label"
_SPEECH_TERM = re.compile(r"voice[\W_]*onset|breath[\W_]*group")  # that sound clinical
_MIN_REPEATS = 5  # fewer repeated takes could agree, or count up, by chance
_MAX_CODES = 10
_MAX_RATING = 300  # the top of the longest clinical scales
GIVES_AWAY = "gives the target away"


def candidates(
    rows: pd.DataFrame, target: str, options: Options
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Each take's features, and the reason for every other column."""
    held_out_by = (options.holdout or "").rpartition("=")[0]
    asked = [*(options.exclude or ()), *(options.subgroups or ()), *(options.correlate or ())]
    names = [tables.require_column(rows, name) for name in filter(None, [*asked, held_out_by])]
    reasons = dict.fromkeys(names, "named in another option") | {target: "the target"}
    if options.features:
        named = [column for name in options.features for column in _expanded(rows, name)]
        if barred := {target, "speaker"}.intersection(named):
            raise TableError(f"{barred.pop()} cannot be a feature. Take it out of --features.")
        values, _ = feature_values(rows, named, ())
        values = values.drop(columns=list(reasons), errors="ignore")
        otherwise = "not in --features"
    else:
        values, _ = feature_values(rows, None, list(reasons))
        for column in values.columns:
            if reason := _suspicion(values[column], target, rows["speaker"]):
                reasons[column] = reason
        values = values.drop(columns=list(reasons), errors="ignore")
        fixed = _facts_of_speakers(values, rows["speaker"])
        reasons |= dict.fromkeys(_ratings(values), "whole numbers, like a clinical scale")
        reasons |= dict.fromkeys(fixed, "the same on all of a speaker's takes")
        values, otherwise = values.drop(columns=list(reasons), errors="ignore"), _NO_MEASURE
    embedding = [c for c in rows.columns if group_of(c) == "embedding" and c not in values]
    unused = rows.columns.drop([*values.columns, *embedding, "speaker", "task"], errors="ignore")
    left_out = {column: reasons.get(column, otherwise) for column in unused}
    return values, left_out | ({"embedding": "not in --features"} if embedding else {})


def unfit(
    values: pd.DataFrame, target: pd.Series, *, regression: bool, named: bool
) -> dict[str, str]:
    """The columns of a table of speakers that must not be used, with the reasons.

    A value that one group mostly lacks would show the group through its imputed stand-in.
    """
    present = values.notna()
    shares = present.mean() if regression else present.groupby(target).mean().min()
    reasons = {}
    for column in values.columns:
        known = values[column].dropna()
        group = group_of(column.rpartition(": ")[2])
        measured = named or bool(group)
        if known.nunique() < 2:
            reasons[column] = "empty or constant"
        elif shares[column] < 0.5:
            reasons[column] = "missing for most speakers" + ("" if regression else " of a group")
        elif regression:
            if abs(known.corr(target)) > (0.9999 if measured else 0.99):
                reasons[column] = GIVES_AWAY
        elif group and group != "quality":
            continue  # a measure of speech may separate the groups as well as it likes
        elif _is_label(known, target[known.index].to_numpy(bool), measured):
            reasons[column] = GIVES_AWAY
    return reasons


def _is_label(values: pd.Series, positive: np.ndarray, measured: bool) -> bool:
    """A score that one group all have the same of, or a code for the group, even if blurred.

    Separating the groups is not enough, since a true feature can.
    """
    ones, others = values[positive], values[~positive]
    if min(ones.nunique(), others.nunique()) == 1 and not ones.isin(others).any():
        return True
    codes = values.round()
    apart = codes[positive].min() > codes[~positive].max()
    apart |= codes[positive].max() < codes[~positive].min()
    few = codes.nunique() <= min(_MAX_CODES, len(codes) / 2)
    return bool(not measured and apart and few and (values - codes).abs().max() <= 0.1)


def by_reason(left_out: dict[str, str]) -> dict[str, list[str]]:
    return {why: [c for c in left_out if left_out[c] == why] for why in left_out.values()}


def no_measures(names: Iterable[str]) -> list[str]:
    """Those that would be left out for their names, had the user not asked for them."""
    return [name for name in names if group_of(name) == "quality" or _by_name(name)]


def _by_name(column: str) -> str | None:
    if group_of(column):
        return None
    words = _words(column)
    if any(map(_CLINICAL.fullmatch, words)):
        return _CLINICAL_SCORE
    if any(map(_CIRCUMSTANCE.fullmatch, words)) or _FILE_FACT.fullmatch("_".join(words)):
        return _NO_MEASURE
    return None


def _suspicion(values: pd.Series, target: str, speakers: pd.Series) -> str | None:
    column = str(values.name)
    if group_of(column):
        return None
    if reason := _by_name(column):
        return reason
    if set(_words(target)) <= set(_words(column)) and len(max(_words(target), key=len)) > 2:
        return _CLINICAL_SCORE
    if (values.diff().iloc[1:] == 1).all():
        return "counts the rows"
    steps = values.groupby(speakers).diff().dropna()
    if len(steps) >= _MIN_REPEATS and (steps == 1).all():
        return "counts the takes"
    return None


def _facts_of_speakers(values: pd.DataFrame, speakers: pd.Series) -> list[str]:
    """Columns that stay the same from take to take, where other features vary."""
    theirs = values.groupby(speakers)
    varies = (theirs.max() > theirs.min()).any()
    repeated = (theirs.count() > 1).sum() >= _MIN_REPEATS
    fixed = values.columns[~varies & repeated & (values.max() > values.min())]
    return [column for column in fixed if not group_of(column)] if varies.any() else []


def _ratings(values: pd.DataFrame) -> list[str]:
    """Columns of whole or half points among fractional ones, unless named for a count of speech.

    No list has every scale's name, but measures of sound are seldom whole numbers.
    """
    points = values.columns[(values.isna() | ((2 * values).round() == 2 * values)).all()]
    if len(points) == len(values.columns):  # then whole numbers are no sign
        return []
    return [
        column
        for column in points
        if 0 <= values[column].min() < values[column].max() <= _MAX_RATING
        and not group_of(column)
        and not _is_of_speech(_words(column))
    ]


def _is_of_speech(words: list[str]) -> bool:
    """Pairs too, since `speech` alone is an item of several scales and `speech_rate` is not."""
    pairs = (first + second for first, second in pairwise(words) if second == "rate")
    return any(map(_COUNTED_IN_SPEECH.fullmatch, [*words, *pairs]))


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower()
    return re.findall(r"[^\W\d_]+", _SPEECH_TERM.sub("speech", spaced)) or [name]


def _expanded(rows: pd.DataFrame, name: str) -> list[str]:
    """A column, or the columns of a group such as `voice`."""
    members = [column for column in rows.columns if group_of(column) == name]
    return members if members and name not in rows else [tables.require_column(rows, name)]
