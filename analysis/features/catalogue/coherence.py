"""How close in meaning each stretch of a transcript is to the next."""

from functools import partial

from speechnorms.analysis.features.feature import Feature

_BOTELHO = "Botelho et al., table I"
_feature = partial(Feature, group="coherence", kinds=("spontaneous",))

FEATURES = (
    _feature(
        name="coherence_mean",
        unit="index",
        definition="Mean cosine between the vectors of neighbouring chunks of 14 words.",
        source=_BOTELHO,
    ),
    _feature(
        name="coherence_variance",
        unit="index",
        definition="Population variance of those cosines.",
        source=_BOTELHO,
    ),
)
