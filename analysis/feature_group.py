"""How a group of features is declared, and what it returns. This module is light to import."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

from speechnorms.analysis.choices import check_choice

STRETCH = ("analysed_start_s", "analysed_end_s")  # Every feature table has these columns.
PITCH_RANGE = ("pitch_floor_hz", "pitch_ceiling_hz")  # A table with the voice group has these.
IF_NAMED: tuple[str, ...] = ()  # As `Feature.kinds`, this leaves a feature to kinds that name it.

Concern = Literal["high", "low", "both"]
Results = dict[str, float | str]  # Each feature has a number, or the reason why it has none.


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    """State the poorest recording conditions in which a feature keeps its value.

    The defaults tolerate anything. The first four are named as the quality features they limit.

    Parameters
    ----------
    snr_db, bandwidth_hz
        The lowest values that the feature needs.
    decay_time_s, clipped_pct
        The highest values that the feature tolerates.
    any_microphone
        False if it follows the microphone's frequency response, which a recording does not show.

    Examples
    --------
    >>> sn.Feature("tilt_db", "dB", "Spectral tilt.", tolerance=sn.Tolerance(snr_db=25)).name
    'tilt_db'
    """

    snr_db: float = -math.inf
    decay_time_s: float = math.inf
    bandwidth_hz: float = 0
    clipped_pct: float = math.inf
    any_microphone: bool = True


# Several groups share these. tests/benchmarks/conditions.py shows what moves each feature.
STURDY = Tolerance(snr_db=10)
SYLLABLES = Tolerance(snr_db=10, decay_time_s=0.3)
RECOGNISED_WORDS = Tolerance(snr_db=20, decay_time_s=0.18)
PAUSES = Tolerance(snr_db=24, decay_time_s=0.14, bandwidth_hz=5000)
VOICE_QUALITY = Tolerance(snr_db=25, decay_time_s=0.13, clipped_pct=3)
# A telephone also cuts the lowest harmonics, and only its bandwidth gives it away.
WIDEBAND_VOICE = replace(VOICE_QUALITY, bandwidth_hz=5000)
COLOUR = replace(WIDEBAND_VOICE, any_microphone=False)


@dataclass(frozen=True)
class Feature:
    """Describe one column of a feature table.

    Parameters
    ----------
    name, unit, definition
        Such as "f0_mean_hz", "Hz" and one sentence.
    label
        Its plain name in reports, such as "Mean pitch".
    concern
        Which values outside the limits count: only "high" ones, only "low" ones, or "both". A
        dict gives this for some kinds of task, and leaves both directions to the others.
    negligible
        The largest difference that means nothing, where nearly all healthy speakers have one value.
    best
        Whether the "highest" or the "lowest" of a visit's trials counts, and not their mean.
    over_items
        How a task's total follows from its items: as their "mean", "median" or "sum".
    tolerance
        The recording conditions that it needs; by default, from the group's `tolerances`.
    source
        Where the method comes from; by default, the group's source.
    kinds
        The kinds of task that it is measured on. By default, a registered feature is measured on
        every kind, and a built-in one on the kinds that name its group.
    revision
        Raise it when a change of method moves the values. Norms hold for one revision only.

    Examples
    --------
    >>> sn.Feature("peak_db", "dB", "Level of the highest sample.", kinds=["vowel"]).revision
    1
    """

    name: str
    unit: str
    definition: str
    _: KW_ONLY
    label: str = ""
    concern: Concern | Mapping[str, Concern] = field(default="both", hash=False)
    negligible: float | None = None
    best: Literal["highest", "lowest"] | None = None
    over_items: Literal["mean", "median", "sum"] = "mean"
    tolerance: Tolerance | None = None
    source: str = ""
    kinds: Sequence[str] | None = None
    revision: int = 1
    group: str = ""  # The FeatureGroup fills this in.


@dataclass(frozen=True, kw_only=True)
class Measured:
    """A group's answer. Each feature is in `values` or, with its reason, in `missing`."""

    values: dict[str, float] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    stretch: tuple[float, float] | None = None  # In seconds, if only an excerpt was measured.
    pitch_range_hz: tuple[int, int] | None = None  # This is Praat's floor and ceiling, if used.
    # These rows show how an answer was marked. `measure` writes them beside the feature table.
    responses: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(
        cls, results: Mapping[str, float | str | None], stretch: tuple[float, float] | None = None
    ) -> "Measured":
        """Sort results into numbers and reasons."""
        values, missing = {}, {}
        for name, result in results.items():
            if isinstance(result, str):
                missing[name] = result
            elif result is not None and math.isfinite(result):
                values[name] = result
            else:
                missing[name] = "undefined for this recording"
        return cls(values=values, missing=missing, stretch=stretch)

    def only(self, names: Iterable[str]) -> "Measured":
        """Keep these features, and give a reason to any that has neither value nor reason."""
        given = self.missing | self.values
        results = {name: given.get(name, "") for name in names}
        silent = (name for name, result in results.items() if result == "")
        kept = self.of(results | dict.fromkeys(silent, "its group returned no value"))
        return replace(self, values=kept.values, missing=kept.missing)


class RunOptions(NamedTuple):
    """The options of a run on which single groups depend."""

    language: Any  # These are the `LanguageOptions`, which lie in a higher layer.
    encoder: str  # This is the name of the speaker encoder.


class OwnSetting(NamedTuple):
    """An option that only one group uses. Changing it has no other group measured again."""

    name: str  # It has this name in the provenance.
    value: Callable[[RunOptions], str]  # This gives a model's name or folder, or a file's hash.
    is_given: Callable[[RunOptions], bool] | None = None  # To give it is to ask for the group.


class VariableColumns(NamedTuple):
    """The columns of a group in which the options decide how many there are, and their names."""

    pattern: str  # Every possible name fits this regular expression, and no other feature does.
    # This names each column, with its definition if it has its own.
    definitions: Callable[[RunOptions], Mapping[str, str | None]]


@dataclass(frozen=True, kw_only=True)
class FeatureGroup:
    """Declare features that one function computes together.

    Parameters
    ----------
    name
        What `groups` calls them in `measure_corpus`.
    features
        A `Feature` for each column.
    measure
        A function of one take, which returns a dict with a number for each feature, or else a
        phrase that says why there is none. It may also return a `Measured`.
    reads
        What `measure` is given. "speech" is an `AnalysedTake` without an interviewer's turns,
        "recording" is one with them, and "transcript" is a `Text`.
    source
        Where the methods come from.
    tolerances
        The `Tolerance` of the features whose names fit a pattern, such as `"jitter_*"`. The first
        pattern that fits counts.
    prepare
        A function of the `LanguageOptions`, called once before the group is first measured. It
        fetches what the group needs, or raises an error that says how to get it.
    variable_columns
        For built-in groups whose columns depend on the options. The group's one `Feature` then
        stands for all of them.
    own_setting
        For a built-in group that has an option to itself.
    is_default
        False if it is measured only when it is asked for. A group that needs an optional package
        gives a function here, which says whether that package is installed.
    needs_chat
        Whether it reads the codes of a CHAT transcript, which no recogniser writes. It is then a
        default only in a corpus that has such a transcript.
    is_vector
        Whether its columns mean something only together. Such a group is measured, given norms
        and shown to a model only when it is named.

    Examples
    --------
    >>> level = sn.FeatureGroup(
    ...     name="level",
    ...     features=[sn.Feature("peak_ratio", "ratio", "The highest sample, over full scale.")],
    ...     measure=lambda take: {"peak_ratio": abs(take.samples).max()},
    ... )
    >>> level.features[0].group
    'level'
    """

    name: str
    features: Sequence[Feature]
    measure: Callable[[Any], Measured | Mapping[str, float | str | None]]
    reads: Literal["speech", "recording", "transcript"] = "speech"
    source: str = ""
    tolerances: Mapping[str, Tolerance] = field(default_factory=dict)
    prepare: Callable[[Any], object] | None = None
    variable_columns: VariableColumns | None = None
    own_setting: OwnSetting | None = None
    is_default: bool | Callable[[], bool] = True
    needs_chat: bool = False
    is_vector: bool = False

    def __post_init__(self) -> None:
        check_choice("`reads`", self.reads, ("speech", "recording", "transcript"))
        members = (
            replace(
                feature,
                group=self.name,
                source=feature.source or self.source,
                tolerance=feature.tolerance or self._tolerance_of(feature.name),
            )
            for feature in self.features
        )
        object.__setattr__(self, "features", tuple(members))

    def _tolerance_of(self, name: str) -> Tolerance | None:
        fitting = (each for pattern, each in self.tolerances.items() if fnmatchcase(name, pattern))
        return next(fitting, None)

    def features_with(self, options: RunOptions) -> Sequence[Feature]:
        """List the features that the group has under these options; see `VariableColumns`."""
        if self.variable_columns is None:
            return self.features
        first = self.features[0]
        return [
            replace(first, name=name, definition=definition or first.definition)
            for name, definition in self.variable_columns.definitions(options).items()
        ]

    def run(self, take: object) -> Measured:
        """Call `measure`, and sort what it returns."""
        results = self.measure(take)
        if not isinstance(results, Measured | Mapping):
            raise TypeError(f"`measure` must return a dict, not {type(results).__name__}")
        return results if isinstance(results, Measured) else Measured.of(results)

    def unmeasured(self, reason: str) -> Measured:
        """Give every feature the same reason for having no value."""
        return Measured(missing={feature.name: reason for feature in self.features})
