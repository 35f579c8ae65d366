import numpy as np
import pandas as pd
import pytest
from scipy import stats

from speechnorms.analysis.norms import build_norms
from speechnorms.analysis.norms.comparisons import (
    centred_moments,
    compare,
    harris_boyd,
    ichihara_sdr,
)
from speechnorms.analysis.norms.outputs import sheets
from speechnorms.analysis.norms.partitions import Partition
from speechnorms.analysis.norms.sample import Sample


def normal(n, mean=0.0, sd=1.0):
    return stats.norm(mean, sd).ppf((np.arange(n) + 0.5) / n)


def compared(*groups):
    return compare({Partition((("site", f"{n}"),)): Sample.of(g) for n, g in enumerate(groups)})


def test_statistics_follow_from_welch_and_anova():
    first, second = normal(100), normal(140, 0.8, 1.2)
    groups = centred_moments([first, second])
    pair = harris_boyd(*groups)
    assert pair.z == pytest.approx(stats.ttest_ind(second, first, equal_var=False).statistic)
    assert pair.z_critical == 3
    f = stats.f_oneway(first, second).statistic
    assert ichihara_sdr(groups) == pytest.approx(((f - 1) / (2 * 100 * 140 / 240)) ** 0.5)


@pytest.mark.parametrize(
    ("other", "harris_boyd_splits", "split"),
    [
        (normal(900, 0.2), False, False),
        (normal(900, 0.41), True, False),  # SDR is 0.41 / sqrt(2), just under 0.3
        (normal(900, 0.5), True, True),
    ],
)
def test_a_split_by_level_needs_both_criteria(other, harris_boyd_splits, split):
    found = compared(normal(900), other)
    assert (found.harris_boyd.excess > 1, found.split) == (harris_boyd_splits, split)


def test_skewed_values_are_compared_in_logarithms():
    found = compared(np.exp(normal(200)), np.exp(normal(200, 1)))
    assert found.log_scale
    assert found.sdr == pytest.approx(0.5**0.5, abs=0.01)


def test_a_handful_of_speakers_decides_nothing():
    assert compared(normal(200), normal(3, 9)) is None
    assert not compared(normal(200), normal(200), normal(3, 9)).split


def test_constants_split_only_if_they_differ():
    assert not compared(np.full(47, 0.1), np.full(131, 0.1)).split
    assert compared(np.full(47, 0.1), np.full(131, 0.2)).split


def test_a_clear_difference_in_spread_splits_but_heavy_tails_seldom_do():
    found = compared(normal(200), normal(200, 0, 2.1))
    assert found.split
    assert found.reason == (
        "Values spread 2.1 times as widely in speakers with site 1 as in speakers with site 0."
    )
    assert not compared(normal(5000), normal(5000, 0, 1.2)).split
    rng = np.random.default_rng(0)
    assert sum(compared(*rng.standard_t(2, (2, 60))).spreads_differ for _ in range(200)) <= 2


@pytest.mark.parametrize(
    ("gap", "by_sex"),
    [
        (0, "Values differ by age within these groups, which pooling them hides."),
        (4, "Values are higher in women than in men, by 3.7 SD."),
    ],
)
def test_opposite_trends_with_age_do_not_cancel(gap, by_sex):
    shifts = {("f", 30): gap + 0.45, ("f", 70): gap - 0.45, ("m", 30): -0.3, ("m", 70): 0.3}
    table = pd.concat(
        pd.DataFrame({"sex": sex, "age": age, "f": normal(200, shift)})
        for (sex, age), shift in shifts.items()
    )
    norms = build_norms(table, row_per_speaker=True)
    assert norms.tasks[0].features[0].splits == ("sex", "age")
    assert list(sheets(norms)["partitions"]["reason"]) == [
        by_sex,
        "Values are higher in women aged under 50 than in women aged 50+, by 0.9 SD. "
        "Values are higher in men aged 50+ than in men aged under 50, by 0.6 SD.",
    ]
