"""Measures that need each word's part of speech."""

from functools import partial

from speechnorms.analysis.features.feature import Feature

_BOTELHO = "Botelho et al., table I"
_HAULCY = "Haulcy, thesis, appendix A.2"
_feature = partial(Feature, group="syntax", kinds=("spontaneous",))

FEATURES = (
    _feature(
        name="content_density",
        unit="ratio",
        definition="Open-class words over closed-class words.",
        source=_BOTELHO,
    ),
    _feature(
        name="idea_density",
        unit="ratio",
        definition="Verbs, adjectives, adverbs, prepositions and conjunctions over words.",
        source=_BOTELHO,
    ),
    _feature(
        name="noun_proportion",
        unit="ratio",
        definition="Nouns and names over words.",
        source=_HAULCY,
    ),
    _feature(
        name="verb_proportion",
        unit="ratio",
        definition="Verbs other than auxiliaries over words.",
        source=_HAULCY,
    ),
    _feature(
        name="auxiliary_proportion",
        unit="ratio",
        definition="Auxiliaries, modals and the copula over words.",
        source=_HAULCY,
    ),
    _feature(
        name="adjective_proportion",
        unit="ratio",
        definition="Adjectives over words.",
        source=_HAULCY,
    ),
    _feature(
        name="adverb_proportion",
        unit="ratio",
        definition="Adverbs over words.",
        source=_HAULCY,
    ),
    _feature(
        name="pronoun_proportion",
        unit="ratio",
        definition="Pronouns over words.",
        source=_HAULCY,
    ),
    _feature(
        name="determiner_proportion",
        unit="ratio",
        definition="Determiners over words.",
        source=_HAULCY,
    ),
    _feature(
        name="preposition_proportion",
        unit="ratio",
        definition="Prepositions over words.",
        source=_HAULCY,
    ),
    _feature(
        name="conjunction_proportion",
        unit="ratio",
        definition="Coordinating and subordinating conjunctions over words.",
        source=_HAULCY,
    ),
    _feature(
        name="numeral_proportion",
        unit="ratio",
        definition="Numerals over words.",
        source=_HAULCY,
    ),
    _feature(
        name="particle_proportion",
        unit="ratio",
        definition="Particles, such as not and the to of an infinitive, over words.",
        source=_HAULCY,
    ),
    _feature(
        name="interjection_proportion",
        unit="ratio",
        definition="Interjections over words.",
        source=_HAULCY,
    ),
    _feature(
        name="noun_verb_ratio",
        unit="ratio",
        definition="Nouns over verbs.",
        source=_HAULCY,
    ),
    _feature(
        name="pronoun_noun_ratio",
        unit="ratio",
        definition="Pronouns over nouns.",
        source=_HAULCY,
    ),
    _feature(
        name="dependency_distance_words",
        unit="words",
        definition="Mean distance from a word to the word that it depends on.",
        source=_HAULCY,
    ),
    _feature(
        name="utterance_length_words",
        unit="words",
        definition="Mean number of words in a sentence.",
        source=_HAULCY,
    ),
)
