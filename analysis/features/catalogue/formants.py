"""The resonances of the vocal tract."""

from speechnorms.analysis.features.feature import Feature

FEATURES = tuple(
    Feature(
        name=f"f{number}_{statistic}_hz",
        unit="Hz",
        group="formants",
        definition=f"{statistic.capitalize()} of the {ordinal} formant over the voiced frames.",
        source="Botelho et al., table I; Praat",
        kinds=("vowel", "repetition", "sequence", "reading", "spontaneous"),
    )
    for number, ordinal in enumerate(("first", "second", "third", "fourth"), 1)
    for statistic in ("mean", "median")
)
