"""Testing each recording condition for a difference between the groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import fft, stats

from speechnorms.analysis.detection.audit import strata
from speechnorms.analysis.detection.audit.conditions import HUM_HZ, Conditions
from speechnorms.analysis.detection.audit.permutation import classifier_test, difference_test
from speechnorms.analysis.detection.evaluation.metrics import auc_interval

# The tests share this rate equally (Bonferroni). It is half the usual 5%, because a speaker's voice
# has a slight effect even on the measures of the room.
FALSE_ALARM_RATE = 0.025

_MAX_DIMENSIONS = 20
_MAX_CATEGORIES = 20
_MIN_OCTAVES = 0.15  # Different voices move the measured edge of one filter by less than this.
_NARROW_OCTAVES = 0.5  # Only another channel lies this far under the median bandwidth.

_Describe = Callable[[pd.DataFrame], str]


@dataclass(frozen=True, kw_only=True)
class ConditionTest:
    name: str
    p_value: float | None = None  # None if too few speakers have the value
    varies: bool = False  # A condition that does not vary is not tested.
    differs: bool = False
    groups: dict[str, str] = field(default_factory=dict)  # what each group has, in words

    @property
    def result(self) -> str:
        if self.p_value is None:
            return "not judged"
        return "differs" if self.differs else "none found" if self.varies else "alike"


@dataclass(frozen=True, kw_only=True)
class ConfoundTests:
    confounded: bool | None  # None if no test differs and the non-speech could not be judged
    nonspeech_auc: float | None
    nonspeech_auc_ci: list[float] | None  # its 95% confidence interval
    p_value: float | None  # the p-value of `nonspeech_auc`
    threshold: float  # a test's p-value counts at or below this
    tests: list[ConditionTest]
    speakers: dict[str, int]  # by group
    speakers_with_nonspeech: dict[str, int]
    unjudged_groups: list[str]  # groups in which under half had their non-speech compared
    same_tasks: bool  # whether the groups have tasks, or kinds of task, in common


def find_confounds(
    takes: pd.DataFrame, conditions: Sequence[Conditions | None], seed: int = 0
) -> ConfoundTests:
    """Test recording conditions against groups.

    `takes` has speaker, group, task, kind and browser, and a row for each of `conditions`, where
    None stands for a file that could not be read.
    """
    rng = np.random.default_rng(seed)
    sizes = strata.speakers_by_group(takes)
    read = [each for each in conditions if each]
    takes = takes[[each is not None for each in conditions]].reset_index(drop=True)
    windows = takes.loc[takes.index.repeat([len(each.sound) for each in read])]
    windows = windows.reset_index(drop=True)
    enough = windows[windows.groupby("speaker")["task"].transform("size") >= strata.MIN_WINDOWS]
    nonspeech = strata.equal_amounts(strata.comparable(enough))
    compared = strata.comparable(takes)

    def stacked(name: str) -> np.ndarray:
        return np.concatenate([getattr(each, name) for each in read])

    def listed(name: str) -> np.ndarray:
        return np.array([getattr(each, name) for each in read])

    hum_db = stacked("hum_db")
    auc, classifier = _nonspeech(nonspeech, stacked("sound"), hum_db, rng)
    rates = np.array([f"{each.sample_rate_hz:,} Hz" for each in read])
    tests = [
        classifier,
        _level("noise floor", nonspeech, stacked("noise_floor_db"), "dBFS", rng),
        _hum(nonspeech, hum_db, rng),
        _silence(compared, listed("silence_share"), rng),
        _bandwidth(compared, listed("bandwidth_hz"), rng),
        _category("sample rate", compared, rates, rng),
        _category("codec", compared, listed("codec"), rng),
        _browser(takes, rng),
    ]
    threshold = FALSE_ALARM_RATE / max(1, sum(test.varies for test in tests))
    tests = [replace(test, differs=(test.p_value or 1) <= threshold) for test in tests]

    def counted(rows: pd.DataFrame) -> pd.Series:
        return strata.speakers_by_group(rows).reindex(sizes.index, fill_value=0)

    unjudged = list(sizes.index[counted(nonspeech) < sizes / 2])
    found = any(test.differs for test in tests)
    return ConfoundTests(
        confounded=None if unjudged and not found else found,
        nonspeech_auc=auc,
        nonspeech_auc_ci=None if auc is None else _auc_ci(auc, strata.speakers_by_group(nonspeech)),
        p_value=classifier.p_value,
        threshold=threshold,
        tests=tests,
        speakers={str(group): int(n) for group, n in sizes.items()},
        speakers_with_nonspeech={str(group): int(n) for group, n in counted(enough).items()},
        unjudged_groups=unjudged,
        same_tasks=not any((rows["stratum"] == "").any() for rows in (compared, nonspeech)),
    )


def _nonspeech(
    nonspeech: pd.DataFrame, sound: np.ndarray, hum_db: np.ndarray, rng: np.random.Generator
) -> tuple[float | None, ConditionTest]:
    if nonspeech.empty:
        return None, ConditionTest(name="non-speech")
    people = strata.by_speaker(nonspeech, sound)
    features = people.values
    if features.shape[1] > _MAX_DIMENSIONS:
        # The principal components ignore the labels, so they favour no permutation.
        left, strength, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
        # The DCT mixes them, or else scaling would make the weakest count as much as the strongest.
        features = fft.dct((left * strength)[:, :_MAX_DIMENSIONS], norm="ortho")
    # The mains lines are added because mel bands are too wide to show a faint hum.
    features = np.hstack([features, strata.by_speaker(nonspeech, hum_db).values])
    auc, p_value = classifier_test(replace(people, values=features), rng)
    words = _described(nonspeech, lambda rows: f"{rows['speaker'].nunique()} speakers")
    return auc, ConditionTest(name="non-speech", p_value=p_value, varies=True, groups=words)


def _auc_ci(auc: float, sizes: pd.Series) -> list[float]:
    """Average the intervals of each group against the rest, as the AUC averages their AUCs."""
    ends = [auc_interval(auc, n, sizes.sum() - n, cross_validated=True) for n in sizes[sizes > 0]]
    return np.mean(ends, axis=0).tolist()


def _difference(
    name: str, rows: pd.DataFrame, values: np.ndarray, describe: _Describe, rng: np.random.Generator
) -> ConditionTest:
    if rows.empty:
        return ConditionTest(name=name)
    people = strata.by_speaker(rows, values)
    varies = bool(np.ptp(people.values, axis=0).max() > 1e-6)
    p_value = difference_test(people, rng) if varies else 1.0
    return ConditionTest(
        name=name, p_value=p_value, varies=varies, groups=_described(rows, describe)
    )


def _described(rows: pd.DataFrame, describe: _Describe) -> dict[str, str]:
    return {str(group): describe(own) for group, own in rows.groupby("group")}


def _speaker_means(rows: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values[rows.index], index=rows.index).groupby(rows["speaker"]).mean()


def _level(
    name: str, rows: pd.DataFrame, values: np.ndarray, unit: str, rng: np.random.Generator
) -> ConditionTest:
    def describe(own: pd.DataFrame) -> str:
        low, median, high = _speaker_means(own, values)[0].quantile([0.25, 0.5, 0.75])
        return f"{median:,.0f} {unit} ({low:,.0f} to {high:,.0f})".replace("-", "−")

    return _difference(name, rows, stats.rankdata(values.round(1)), describe, rng)


def _hum(nonspeech: pd.DataFrame, hum_db: np.ndarray, rng: np.random.Generator) -> ConditionTest:
    def describe(own: pd.DataFrame) -> str:
        medians = _speaker_means(own, hum_db).median().to_numpy()
        return f"{medians.max():z.0f} dB at {HUM_HZ[medians.argmax()]} Hz"

    return _difference("mains hum", nonspeech, stats.rankdata(hum_db, axis=0), describe, rng)


def _silence(rows: pd.DataFrame, shares: np.ndarray, rng: np.random.Generator) -> ConditionTest:
    """Test digital silence, which must differ both in its presence and in its share of the pauses.

    Either alone can come from the speakers: those who pause more trigger a noise gate more often,
    and a fixed padding is a smaller share of their pauses.
    """
    test = _category("digital silence", rows, np.where(shares > 0, "present", "none"), rng)
    if not test.varies:
        return test
    by_share = difference_test(strata.by_speaker(rows, shares), rng)
    return replace(test, p_value=max(test.p_value or 1, by_share))


def _bandwidth(rows: pd.DataFrame, hertz: np.ndarray, rng: np.random.Generator) -> ConditionTest:
    """Test bandwidth or, if the groups' means are close, the share of much narrower recordings."""
    test = _level("bandwidth", rows, hertz, "Hz", rng)
    if not test.varies:
        return test
    people = strata.by_speaker(rows, np.log2(hertz))
    mean_octaves = np.bincount(people.groups, people.values[:, 0]) / np.bincount(people.groups)
    if np.ptp(mean_octaves) >= _MIN_OCTAVES:
        return test
    limit_hz = np.median(hertz[rows.index]) / 2**_NARROW_OCTAVES
    narrow = hertz < limit_hz

    def describe(own: pd.DataFrame) -> str:
        share = _speaker_means(own, narrow)[0].mean()
        usual = test.groups[str(own["group"].iloc[0])]
        return f"{usual}, {share:.0%} under {limit_hz:,.0f} Hz" if share else usual

    return _difference("bandwidth", rows, narrow, describe, rng)


def _browser(takes: pd.DataFrame, rng: np.random.Generator) -> ConditionTest:
    # Version numbers are dropped, or else each category would have too few speakers.
    names = takes["browser"].str.replace(r"[ /]?\d[\d.]*", "", regex=True).str.strip()
    return _category("browser", strata.comparable(takes[names != ""]), names.to_numpy(), rng)


def _category(
    name: str, rows: pd.DataFrame, values: np.ndarray, rng: np.random.Generator
) -> ConditionTest:
    common = pd.Series(values[rows.index]).value_counts().index[:_MAX_CATEGORIES].to_numpy()
    members = values[:, None] == common

    def describe(own: pd.DataFrame) -> str:
        shares = _speaker_means(own, members).mean().set_axis(common).nlargest(3)
        return ", ".join(
            str(value) if share == 1 else f"{value} ({share:.0%})"
            for value, share in shares[shares > 0].items()
        )

    return _difference(name, rows, members, describe, rng)
