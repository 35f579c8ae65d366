"""The choices that decide a set of norms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from speechnorms.analysis.errors import SpeechnormsError

Method = Literal["percentile", "rounded-rank", "parametric", "boxcox", "robust"]
OutlierRule = Literal["horn", "tukey", "reed", "mahalanobis"]
Sides = Literal["both", "lower", "upper"]
METHODS: tuple[Method, ...] = get_args(Method)
OUTLIER_RULES: tuple[OutlierRule, ...] = get_args(OutlierRule)
RESAMPLES = (200, 100_000)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Hold the statistical choices of `build_norms`.

    Each is the option of the same name of `speechnorms norms`, whose help explains it.
    """

    method: Method = "percentile"
    bootstrap: bool = False  # Speakers are resampled anyway where a method has no other CI.
    resamples: int = 5000
    seed: int = 0
    upper_only: tuple[str, ...] = ()  # features with only an upper limit, or "all"
    lower_only: tuple[str, ...] = ()
    outliers: OutlierRule = "horn"  # This rule gives the limits without outliers.
    drop_outliers: bool = False
    age_bands: tuple[int, ...] = (50,)  # the years at which the bands after the first start
    cluster_threshold: float = 0.7  # the least absolute correlation within a cluster of features

    def __post_init__(self) -> None:
        problems = {
            f"method must be one of {', '.join(METHODS)}": self.method not in METHODS,
            f"outliers must be one of {', '.join(OUTLIER_RULES)}": (
                self.outliers not in OUTLIER_RULES
            ),
            f"resamples must be from {RESAMPLES[0]} to {RESAMPLES[1]}": (
                not RESAMPLES[0] <= self.resamples <= RESAMPLES[1]
            ),
            "age bands must be a list of rising ages, such as 40,60": (
                not isinstance(self.age_bands, Sequence)
                or not self.age_bands
                or list(self.age_bands) != sorted(set(self.age_bands))
            ),
            "the cluster threshold must be from 0 to 1": not 0 <= self.cluster_threshold <= 1,
            "a feature cannot be both upper-only and lower-only": (
                bool({*listed(self.upper_only)} & {*listed(self.lower_only)})
            ),
        }
        for problem, found in problems.items():
            if found:
                raise SpeechnormsError(f"{problem[0].upper()}{problem[1:]}.")

    def sides_of(self, feature: str) -> Sides:
        for name in (feature, "all"):
            if name in self.upper_only or name in self.lower_only:
                return "upper" if name in self.upper_only else "lower"
        return "both"


def listed(names: str | Sequence[str]) -> list[str]:
    """Return a list of column names, given one name or several."""
    return [name for name in ([names] if isinstance(names, str) else names) if name]
