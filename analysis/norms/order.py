"""The order of a task's features: what a clinician looks for first in that kind of task."""

from collections.abc import Iterable

from speechnorms.analysis.features.catalogue import group_of

_VOICE = ("f0_mean_hz", "f0_sd_hz", "jitter_local_pct", "shimmer_local_pct", "hnr_db")
_PACE = ("speech_rate_per_s", "articulation_rate_per_s", "pause_proportion", "pause_mean_s")
_SOUND = ("f0_mean_hz", "f0_sd_semitones", "intensity_sd_db", "cpps_mean_db")
_THE_REST = ("prosody", "voice", "formants", "spectral")
_PASSAGE = ("words_per_minute", "word_error_rate", *_PACE, *_SOUND, "rhythm", "timing", "lexical")
# Single features, then groups for the features that are not named.
_FIRST = {
    "vowel": ("max_phonation_time_s", *_VOICE, "cpps_mean_db", *_THE_REST, "timing"),
    "ddk": ("ddk_rate_per_s", "ddk_interval_cv_pct", "ddk_slowing_pct", "ddk", "timing"),
    "repetition": ("repetition", *_PACE, "rhythm", "timing", *_THE_REST),
    "sequence": (*_PASSAGE, *_THE_REST),
    "reading": (*_PASSAGE, *_THE_REST),
    "spontaneous": (
        *("content_unit_count", "word_count", "words_per_minute", "moving_type_token_ratio"),
        *("utterance_length_words", "idea_density", "pronoun_noun_ratio", "coherence_mean"),
        *("filler_ratio", *_PACE, *_SOUND, "lexical", "syntax", "coherence", "rhythm", "timing"),
        *_THE_REST,
    ),
}


def clinical_order(features: Iterable[str], kind: str) -> list[str]:
    """Features that are not ours come last. They, and those of an unknown kind, stay in order."""
    ranks = {name: rank for rank, name in enumerate(_FIRST.get(kind, ()))}
    return sorted(
        features,
        key=lambda name: ranks.get(name, ranks.get(group_of(name) or "", len(ranks))),
    )
