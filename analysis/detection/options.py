"""The choices of a run. Light to import."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from speechnorms.analysis.errors import SpeechnormsError

if TYPE_CHECKING:
    from speechnorms.analysis.dataset.roles import Controls, Roles, Sexes

# These models read a corpus. Each trains for at most this many epochs by default.
NETWORK_EPOCHS = {"prompt": 12, "crnn": 24, "lstm": 15, "cnn": 15}
PRETRAINING = {"width": 128, "depth": 4, "epochs": 10}
CHOICES = {
    "model": (
        *("logistic", "ridge", "lasso", "lda", "tree", "neighbours", "forest", "boosting"),
        *("svm", "svm-poly", "additive", *NETWORK_EPOCHS),
    ),
    "reduce": ("pca", "prototypes"),
    "normalise": ("all", "controls"),
    "deviation": ("ds_q123", "ds_ri", "ds_mstd", "ds_mstd_no_cap"),
}
_FOR_TABLES = (
    *("features", "exclude", "speaker", "speaker_pattern", "row_per_speaker"),
    *("reduce", "select", "normalise", "deviation", "correlate"),
)
_FOR_NETWORKS = {  # Each option has the models that use it.
    **dict.fromkeys(("epochs", "jobs", "diseases"), tuple(NETWORK_EPOCHS)),
    "encoder": ("prompt", "lstm", "cnn"),
    "unit_model": ("prompt",),
}


@dataclass(frozen=True, kw_only=True)
class DetectionOptions:
    """The options of `speechnorms classify`, whose help explains them."""

    features: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    negative: str | None = None
    controls: "Controls | None" = None
    roles: "Roles | None" = None
    sexes: "Sexes | None" = None
    speaker: str | None = None
    speaker_pattern: str | None = None
    row_per_speaker: bool = False
    model: str | None = None  # logistic, or ridge for a score
    reduce: str | None = None
    select: int | None = None
    normalise: str = "all"
    deviation: str = "ds_q123"
    folds: int = 10
    leave_one_out: bool = False
    holdout: str | None = None  # a share, or COLUMN=VALUE
    subgroups: Sequence[str] | None = None
    correlate: Sequence[str] | None = None
    seed: int = 0
    encoder: str | None = None  # a hub name or a folder
    unit_model: str | None = None  # a folder that `pretrain` wrote
    diseases: Sequence[str] | None = None  # a name for each corpus
    epochs: int | None = None
    jobs: int | None = None

    def __post_init__(self) -> None:
        # From Python, one name may come bare, and a code or a share as a number.
        for name in ("features", "exclude", "subgroups", "correlate", "diseases"):
            if (names := getattr(self, name)) is not None:
                object.__setattr__(self, name, [names] if isinstance(names, str) else list(names))
        for name in ("negative", "holdout", "encoder", "unit_model"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(value))
        for name, least in (("folds", 2), ("select", 1), ("seed", 0), ("epochs", 1)):
            if (value := getattr(self, name)) is not None and value < least:
                raise SpeechnormsError(f"{name} is {value}. Give {least} or more.")
        for name, allowed in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *allowed):
                raise SpeechnormsError(f"{name} is {value!r}. Choose from {', '.join(allowed)}.")
        if self.leave_one_out and self.holdout:
            raise SpeechnormsError("Choose `leave_one_out` or `holdout`, not both.")
        if self.model in NETWORK_EPOCHS and self.speaker:
            raise SpeechnormsError(
                f'A corpus names its speakers by a role. Use `roles="{self.speaker}=speaker"`.'
            )
        for name in _FOR_TABLES if self.model in NETWORK_EPOCHS else ():
            if getattr(self, name) != getattr(DetectionOptions, name):
                raise SpeechnormsError(
                    f"The {self.model} model does not use `{name}`. Leave it out."
                )
        for name, models in _FOR_NETWORKS.items():
            if getattr(self, name) is not None and self.model not in models:
                raise SpeechnormsError(f"`{name}` is only for these models: {', '.join(models)}.")

    def of_baseline(self) -> "DetectionOptions":
        """Give the options of the logistic model that is tested beside a network."""
        unused: dict[str, Any] = dict.fromkeys(_FOR_NETWORKS)
        return replace(self, model="logistic", **unused)
