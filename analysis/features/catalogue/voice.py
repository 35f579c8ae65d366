"""Pitch, noise and cycle-to-cycle perturbation."""

from functools import partial

from speechnorms.analysis.features.feature import Feature

_feature = partial(
    Feature,
    group="voice",
    source="Botelho et al., table I; Praat",
    kinds=("vowel", "repetition", "sequence", "reading", "spontaneous"),
)

FEATURES = (
    _feature(
        name="f0_mean_hz",
        unit="Hz",
        definition="Mean fundamental frequency, without stray frames.",
    ),
    _feature(
        name="f0_sd_hz",
        unit="Hz",
        definition="Standard deviation of the fundamental frequency, without stray frames.",
    ),
    _feature(
        name="hnr_db",
        unit="dB",
        definition="Mean harmonics-to-noise ratio, by cross-correlation.",
    ),
    _feature(
        name="jitter_local_pct",
        unit="%",
        definition="Mean difference between neighbouring periods, over the mean period.",
    ),
    _feature(
        name="jitter_local_absolute_s",
        unit="s",
        definition="Mean difference between neighbouring periods.",
    ),
    _feature(
        name="jitter_rap_pct",
        unit="%",
        definition="Mean distance of a period from the 3-period average, over the mean period.",
    ),
    _feature(
        name="jitter_ppq5_pct",
        unit="%",
        definition="Mean distance of a period from the 5-period average, over the mean period.",
    ),
    _feature(
        name="shimmer_local_pct",
        unit="%",
        definition="Mean difference between neighbouring cycles' amplitudes, over their mean.",
    ),
    _feature(
        name="shimmer_local_db",
        unit="dB",
        definition="Mean difference between neighbouring cycles' levels.",
    ),
    _feature(
        name="shimmer_apq3_pct",
        unit="%",
        definition="Mean distance of an amplitude from the 3-cycle average, over their mean.",
    ),
    _feature(
        name="shimmer_apq5_pct",
        unit="%",
        definition="Mean distance of an amplitude from the 5-cycle average, over their mean.",
    ),
    _feature(
        name="shimmer_apq11_pct",
        unit="%",
        definition="Mean distance of an amplitude from the 11-cycle average, over their mean.",
    ),
    _feature(
        name="max_phonation_time_s",
        unit="s",
        definition="The longest phonation without a pause. Needs the vowel to end before the file.",
        source="Haulcy, thesis, chapter 3",
        kinds=("vowel",),
    ),
)
