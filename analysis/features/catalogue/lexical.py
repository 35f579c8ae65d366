"""Measures that need only the words of a transcript."""

from functools import partial

from speechnorms.analysis.features.feature import Feature
from speechnorms.analysis.prompts import Kind

_BOTELHO = "Botelho et al., table I"
_HAULCY = "Haulcy, thesis, appendix A.2"
_READ: tuple[Kind, ...] = ("sequence", "reading")
_feature = partial(Feature, group="lexical", kinds=("spontaneous",))

FEATURES = (
    _feature(
        name="word_count",
        unit="count",
        definition="Words in the transcript.",
        source=_HAULCY,
        kinds=(*_READ, "spontaneous"),
    ),
    _feature(
        name="words_per_minute",
        unit="1/min",
        definition="Words a minute from the first speech to the last, pauses included.",
        source=_HAULCY,
        kinds=(*_READ, "spontaneous"),
    ),
    _feature(
        name="word_error_rate",
        unit="ratio",
        definition="Words changed, left out or added, over the words of the task's text.",
        source="speechnorms",
        kinds=_READ,
    ),
    _feature(
        name="type_token_ratio",
        unit="ratio",
        definition="Different words (V) over words (N). It falls as a text grows.",
        source=_BOTELHO,
    ),
    _feature(
        name="moving_type_token_ratio",
        unit="ratio",
        definition="Mean type-token ratio of every run of 25 words.",
        source="speechnorms",
    ),
    _feature(
        name="brunet_index",
        unit="index",
        definition="N ^ (V ^ -0.165). Lower means a richer vocabulary.",
        source=_BOTELHO,
    ),
    _feature(
        name="honore_statistic",
        unit="index",
        definition="100 ln(N) / (1 - V1 / V), where V1 words occur once. Higher means richer.",
        source=_BOTELHO,
    ),
    _feature(
        name="repetition_ratio",
        unit="ratio",
        definition="Different words that occur more than once (V - V1), over words.",
        source=_BOTELHO,
    ),
    _feature(
        name="immediate_repetition_ratio",
        unit="ratio",
        definition="Words that equal the word before, over words.",
        source="speechnorms",
    ),
    _feature(
        name="first_person_ratio",
        unit="ratio",
        definition="I, me, my and mine, with contractions such as I'm, over words.",
        source=_BOTELHO,
    ),
    _feature(
        name="discourse_marker_ratio",
        unit="ratio",
        definition="Discourse markers, such as okay, anyway and you know, over words.",
        source=_BOTELHO,
    ),
    _feature(
        name="polarity",
        unit="index",
        definition="TextBlob's sentiment, from -1 (negative) to 1 (positive).",
        source=_BOTELHO,
    ),
    _feature(
        name="filler_count",
        unit="count",
        definition="Fillers such as um and uh, whether or not other measures keep them.",
        source="speechnorms",
    ),
    _feature(
        name="filler_ratio",
        unit="ratio",
        definition="Fillers over all words, fillers included.",
        source="speechnorms",
    ),
    _feature(
        name="content_unit_count",
        unit="count",
        definition="The picture's listed content units that were mentioned.",
        source="speechnorms",
    ),
    _feature(
        name="content_unit_proportion",
        unit="ratio",
        definition="That count over the number listed.",
        source="speechnorms",
    ),
    _feature(
        name="content_people_count",
        unit="count",
        definition="Listed people that were mentioned.",
        source="speechnorms",
    ),
    _feature(
        name="content_thing_count",
        unit="count",
        definition="Listed things that were mentioned.",
        source="speechnorms",
    ),
    _feature(
        name="content_action_count",
        unit="count",
        definition="Listed actions that were mentioned.",
        source="speechnorms",
    ),
)
