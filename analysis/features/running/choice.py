"""Which features a run measures."""

from collections.abc import Sequence
from contextlib import suppress

from speechnorms.analysis.corpus import Corpus
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.features.catalogue import (
    ACOUSTIC_GROUPS,
    GROUPS,
    LANGUAGE_GROUPS,
    Feature,
)
from speechnorms.analysis.language.options import LanguageOptions


def chosen_features(
    corpus: Corpus, groups: Sequence[str] | None, options: LanguageOptions
) -> list[Feature]:
    """The acoustic groups first. Embedding, with its hundreds of columns, only if it is named."""
    asked = [group.strip().lower() for group in groups or () if group.strip()]
    for group in asked:
        if group not in GROUPS:
            raise SpeechnormsError(f"There is no group {group!r}. Choose from {', '.join(GROUPS)}.")
    if not asked:
        has_audio = any(entry.has_audio for entry in corpus.entries)
        asked = [g for g in GROUPS if g != "embedding" and (has_audio or g in LANGUAGE_GROUPS)]
    kinds = {entry.prompt.kind for entry in corpus.entries}
    features = [
        feature
        for group in (*ACOUSTIC_GROUPS, *LANGUAGE_GROUPS)
        if group in asked
        for feature in _members(group, options)
        if kinds.intersection(feature.kinds)
    ]
    if not features:
        raise SpeechnormsError(
            f"{corpus.manifest} has only {', '.join(sorted(kinds))} tasks, on which "
            f"{', '.join(asked)} is not measured. Choose other groups."
        )
    return features


def _members(group: str, options: LanguageOptions) -> tuple[Feature, ...]:
    if group == "embedding":
        from speechnorms.analysis.language import embedding

        with suppress(SpeechnormsError):  # the run says why, and so do its rows
            return embedding.features(options)
    return GROUPS[group]
