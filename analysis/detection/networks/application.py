"""A saved network, applied to the speakers of a corpus."""

import math
from pathlib import Path

import pandas as pd

from speechnorms.analysis.corpus import Corpus
from speechnorms.analysis.detection.models.saved import id_digest
from speechnorms.analysis.detection.networks.archive import Archive, NetworkDescription
from speechnorms.analysis.detection.networks.encoders import encoder_for
from speechnorms.analysis.detection.networks.segments import (
    SegmentedCorpus,
    cache_tables,
    segment_corpus,
)
from speechnorms.analysis.detection.networks.training import Case, FittedNetwork, build
from speechnorms.analysis.detection.networks.voting import voted
from speechnorms.analysis.errors import SpeechnormsError


def disease_index(metadata: NetworkDescription, name: str | None) -> int:
    names = [each.name for each in metadata.layout.diseases]
    for index, each in enumerate(names):
        if each.casefold() == name.casefold() if name else len(names) == 1:
            return index
    raise SpeechnormsError(f"The model knows {', '.join(names)}. Name one with `disease`.")


def speech_for(
    corpus: Corpus,
    metadata: NetworkDescription,
    index: int,
    encoder: str | None,
    cache: Path | str | None,
) -> tuple[Corpus, SegmentedCorpus]:
    """Encode the takes of the model's tasks as its training takes were."""
    tasks = metadata.layout.diseases[index].tasks
    if not (suited := corpus.rows["task"].str.lower().isin(tasks)).any():
        raise SpeechnormsError(
            f"The model is for the tasks {', '.join(tasks)}, and the corpus has none."
        )
    corpus = corpus.only(corpus.dataset.where(suited))
    loaded = encoder_for(metadata.layout.model, encoder, metadata.encoder)
    recogniser = metadata.recognisers[0] if len(metadata.recognisers) == 1 else None
    speech = segment_corpus(corpus, loaded, cache_tables([corpus], cache)[0], None, recogniser)
    if speech.recognisers != metadata.recognisers:
        ours, theirs = (" and ".join(x.recognisers) or "people" for x in (metadata, speech))
        raise SpeechnormsError(
            f"The model's transcripts were written by {ours}, and these by {theirs}. "
            "Transcribe both alike."
        )
    return corpus, speech


def apply_network(
    saved: Archive[NetworkDescription], index: int, speech: SegmentedCorpus, names: list[str]
) -> pd.DataFrame:
    """Give each named speaker a `score`, or else a `note` that says why they have none."""
    metadata = saved.metadata
    saved.fill(network := build(metadata.layout))
    fitted = FittedNetwork(
        network=network, layout=metadata.layout, vote_shares=metadata.vote_shares
    )
    seen, known = set(metadata.trained_on), metadata.layout.diseases[index].languages
    reasons = speech.left_out | {
        name: ""
        if each.language in known
        else f"the model was not trained on the language {each.language}"
        for name, each in speech.speakers.items()
    }
    cases = [Case(each, index) for name, each in speech.speakers.items() if not reasons[name]]
    scores = {
        case.speech.speaker: voted(each, fitted.vote_shares[index])
        for case, each in zip(cases, fitted.scores(cases) if cases else [], strict=True)
    }

    def row(name: str) -> dict[str, object]:
        own = speech.speakers.get(name)
        return {
            "score": scores.get(name, math.nan),
            "in_training": not seen.isdisjoint(own.marks if own else [id_digest(name)]),
            "n_segments": len(own.segments) if own else 0,
            "note": reasons.get(name, "there is no take of the model's tasks"),
        }

    return pd.DataFrame(map(row, names), names)
