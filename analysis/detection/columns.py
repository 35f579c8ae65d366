"""Which columns a model may see, and why not the others."""

import re
from collections.abc import Iterable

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
_NO_MEASURE = "identifier, covariate, recording fact or text"
_CLINICAL_SCORE = "a clinical score or label"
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
        varies = values.groupby(rows["speaker"]).nunique().max() > 1
        for column in values.columns:
            if reason := _suspicion(values[column], target, varies):
                reasons[column] = reason
        values = values.drop(columns=list(reasons), errors="ignore")
        otherwise = _NO_MEASURE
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
        measured = named or bool(group_of(column.rpartition(": ")[2]))
        if known.nunique() < 2:
            reasons[column] = "empty or constant"
        elif shares[column] < 0.5:
            reasons[column] = "missing for most speakers" + ("" if regression else " of a group")
        elif regression:
            if abs(known.corr(target)) > (0.9999 if measured else 0.99):
                reasons[column] = GIVES_AWAY
        elif _is_label(known, target[known.index].to_numpy(bool), measured):
            reasons[column] = GIVES_AWAY
    return reasons


def _is_label(values: pd.Series, positive: np.ndarray, measured: bool) -> bool:
    """A code for the group, a score that controls all have the same of, or a blurred copy."""
    ones, others = values[positive], values[~positive]
    if min(ones.nunique(), others.nunique()) == 1 and not ones.isin(others).any():
        return True
    gap = max(ones.min() - others.max(), others.min() - ones.max())
    coded = gap > 0 and bool((values % 1 == 0).all())
    return not measured and (coded or gap > max(np.ptp(ones), np.ptp(others)))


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


def _suspicion(values: pd.Series, target: str, varies: pd.Series) -> str | None:
    column = str(values.name)
    if group_of(column):
        return None
    if reason := _by_name(column):
        return reason
    if set(_words(target)) <= set(_words(column)) and len(max(_words(target), key=len)) > 2:
        return _CLINICAL_SCORE
    if (values.diff().iloc[1:] == 1).all():
        return "counts the rows"
    if varies.any() and not varies[column] and values.nunique() > 1:
        return "the same on all of a speaker's takes"
    return None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower()) or [name]


def _expanded(rows: pd.DataFrame, name: str) -> list[str]:
    """A column, or the columns of a group such as `voice`."""
    members = [column for column in rows.columns if group_of(column) == name]
    return members if members and name not in rows else [tables.require_column(rows, name)]
