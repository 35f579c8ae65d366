import numpy as np
import pytest
from scipy import stats

from speechnorms.analysis.norms.comparisons import compare, harris_boyd, ichihara_sdr
from speechnorms.analysis.norms.sample import Sample


def normal(n, mean=0.0, sd=1.0):
    return stats.norm(mean, sd).ppf((np.arange(n) + 0.5) / n)


def compared(*groups):
    return compare([Sample.of(group, np.arange(len(group))) for group in groups])


def test_statistics_follow_from_welch_and_anova():
    first, second = normal(100), normal(140, 0.8, 1.2)
    pair = harris_boyd(first, second)
    assert pair.z == pytest.approx(stats.ttest_ind(second, first, equal_var=False).statistic)
    assert pair.z_critical == 3
    f = stats.f_oneway(first, second).statistic
    assert ichihara_sdr([first, second]) == pytest.approx(((f - 1) / (2 * 100 * 140 / 240)) ** 0.5)


@pytest.mark.parametrize(
    ("other", "harris_boyd_splits", "split"),
    [
        (normal(900, 0.2), False, False),
        (normal(900, 0.41), True, False),  # SDR is 0.41 / sqrt(2), just under 0.3
        (normal(900, 0, 2), True, False),
        (normal(900, 0.5), True, True),
    ],
)
def test_a_split_needs_both_criteria(other, harris_boyd_splits, split):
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
