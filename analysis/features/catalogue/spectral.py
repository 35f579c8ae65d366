"""Cepstral coefficients, the cepstral peak, spectral tilt and coordination."""

from functools import partial

from speechnorms.analysis.features.feature import Feature

_feature = partial(
    Feature,
    group="spectral",
    source="Berardi et al., Methods",
    kinds=("vowel", "repetition", "sequence", "reading", "spontaneous"),
)
_MOMENTS = (
    ("mean_db", "dB", "Mean"),
    ("sd_db", "dB", "Standard deviation"),
    ("skewness", "ratio", "Skewness"),
    ("kurtosis", "ratio", "Excess kurtosis"),
)
_THIRDS = ("largest", "middle", "smallest")

MFCC_MEANS = tuple(f"mfcc{n}_mean_db" for n in range(1, 14))
CPPS = tuple(f"cpps_{ending}" for ending, _, _ in _MOMENTS)
LOW_HIGH = tuple(f"low_high_ratio_{ending}" for ending, _, _ in _MOMENTS)
COORDINATION = tuple(f"mfcc_eigenvalues_{third}_log10" for third in _THIRDS)

FEATURES = (
    *(
        _feature(
            name=name, unit="dB", definition=f"Mean of mel-frequency cepstral coefficient {n}."
        )
        for n, name in enumerate(MFCC_MEANS, start=1)
    ),
    *(
        _feature(
            name=name,
            unit=unit,
            definition=f"{moment} of the smoothed cepstral peak prominence, up to 5 kHz.",
            source="Berardi et al., Methods; Praat",
        )
        for name, (_, unit, moment) in zip(CPPS, _MOMENTS, strict=True)
    ),
    _feature(
        name="cpps_3khz_mean_db",
        unit="dB",
        definition="Mean of the same prominence up to 3 kHz, which telephone audio has too.",
        source="Praat",
    ),
    *(
        _feature(
            name=name,
            unit=unit,
            definition=f"{moment} of the energy under 4 kHz over that from 4 to 7 kHz.",
        )
        for name, (_, unit, moment) in zip(LOW_HIGH, _MOMENTS, strict=True)
    ),
    *(
        _feature(
            name=name,
            unit="log10",
            definition=f"Mean of the {third} 30 log eigenvalues of the delayed correlation matrix "
            "of MFCC 1 to 6. Needs 5 s of speech.",
            source="After Berardi et al., Methods",
            kinds=("sequence", "reading", "spontaneous"),
        )
        for name, third in zip(COORDINATION, _THIRDS, strict=True)
    ),
)
