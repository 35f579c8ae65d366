"""The coreference group: how many things a speaker comes back to, and how they are introduced."""

from speechnorms.analysis.feature_group import Feature, FeatureGroup, Measured
from speechnorms.analysis.language.coreference.resolver import find_chains
from speechnorms.analysis.language.parsing import is_installed, parse, prepare
from speechnorms.analysis.language.text import Text
from speechnorms.analysis.language.words import MIN_WORDS

FEATURES = (
    Feature(
        "coreference_chain_ratio",
        "ratio",
        "Coreference chains over words. It is an estimate, checked on written text: against human "
        "chains, r = 0.59 on 11 held-out documents and 0.54 on 48 excerpts of them. A variant did "
        "worse in a second run on them and was dropped, so these figures may be too high.",
        label="Coreference chains per word",
    ),
    Feature(
        "ambiguous_chain_proportion",
        "ratio",
        "Chains that open with a third-person pronoun over all chains. It is an estimate, checked "
        "on written text: against human chains, r = 0.80 (95% interval 0.19 to 1.00) on 48 "
        "held-out excerpts, of which only 5 had such a chain.",
        label="Share of chains that open with a pronoun",
        concern="high",
    ),
)


def measure(text: Text) -> Measured:
    speech = text.speech
    if reason := speech.obstacle(MIN_WORDS, english_only=True):
        return GROUP.unmeasured(reason)
    chains = find_chains(parse(speech))
    n_ambiguous = sum(chain[0].is_third_person_pronoun for chain in chains)
    share = n_ambiguous / len(chains) if chains else "the transcript has no coreference chain"
    return Measured.of(
        {
            "coreference_chain_ratio": len(chains) / len(speech.words),
            "ambiguous_chain_proportion": share,
        }
    )


GROUP = FeatureGroup(
    name="coreference",
    features=FEATURES,
    measure=measure,
    reads="transcript",
    prepare=prepare,
    is_default=is_installed,
    source="Botelho et al., table I",
)
