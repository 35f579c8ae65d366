import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechnorms.analysis.corpus import read_corpus
from speechnorms.analysis.feature_group import RunOptions
from speechnorms.analysis.features import measure_corpus
from speechnorms.analysis.features.catalogue import CATALOGUE
from speechnorms.analysis.features.extraction.planning import chosen_features
from speechnorms.analysis.language import parsing, syntax
from speechnorms.analysis.language.coreference.measures import GROUP, measure
from speechnorms.analysis.language.coreference.resolver import find_chains
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.language.text import Text
from speechnorms.analysis.norms.feature_table import without_norms
from speechnorms.analysis.prompts import Prompt

RATIO, AMBIGUOUS = (feature.name for feature in GROUP.features)


@pytest.fixture(scope="module")
def chains():
    pytest.importorskip("spacy")
    pytest.importorskip(parsing.MODEL)
    return lambda text: find_chains(parsing.parse(Text(text=text).speech))


def bare(text):
    return re.sub(r"[.,]", "", text.lower())


@pytest.mark.parametrize("typed", [str, bare])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("There's a boy, um, he's on a ladder and it is falling.", ["boy he", "ladder it"]),
        ("A girl sees a man. He waves and she smiles.", ["girl she", "man he"]),
        ("The water is running and she is singing to herself.", ["she herself"]),
        ("A man is calling a boy. The boy ignores him.", ["man him", "boy boy"]),
        ("A woman is cooking. The lady looks tired.", ["woman lady"]),
        ("A boy and a girl are playing. They are happy.", ["boy they"]),
        ("I see a dog and I like the little dog.", ["i i", "dog dog"]),
        ("Anna Lee has a car. Lee drives it.", ["lee lee", "car it"]),
        ("She is very busy. The mother is washing a plate.", ["she mother"]),
        ("The jar fell down, and that scared the cat.", ["fell that"]),
        ("The red car is parked and the blue car is leaving.", []),
        ("A boy is running and a boy is swimming.", []),
        ("A girl lost her hat and a boy lost his hat.", ["girl her", "boy his"]),
        ("The woman is a doctor. This is a kitchen.", []),
        ("The window is open. It is raining. It seems that nobody cares.", []),
        ("The door is shut. It is hard to see anything. That's about it.", []),
        ("The boy, the boy is, you know, falling, you know.", []),
    ],
)
def test_chains_are_those_that_the_text_was_written_with(chains, typed, text, expected):
    found = [" ".join(each.token.lower_ for each in chain) for chain in chains(typed(text))]
    assert found == expected


def test_both_formulas(chains):
    text = "He is holding his hat. A girl is, um, feeding her cat. The cat is fat."
    assert measure(Text(text=text)).values == {RATIO: 3 / 15, AMBIGUOUS: 1 / 3}


def test_without_a_chain_there_is_no_share_of_chains(chains):
    result = measure(Text(text="A dog is chasing a ball."))
    assert result.values == {RATIO: 0}
    assert result.missing == {AMBIGUOUS: "the transcript has no coreference chain"}


@pytest.mark.parametrize(
    ("text", "language", "reason"),
    [
        ("Er sieht seinen Hund im Garten.", "de", "English only"),
        ("He has his.", "en", "fewer than"),
    ],
)
def test_what_cannot_be_resolved_is_missing(text, language, reason):
    result = measure(Text(text=text, prompt=Prompt(kind="spontaneous", language=language)))
    assert not result.values
    assert reason in result.missing[RATIO]
    assert reason in result.missing[AMBIGUOUS]


def test_syntax_and_coreference_share_one_parse(chains):
    text = Text(text="A goat is eating its own rope.")
    syntax.measure(text)
    n_parses = parsing.parse.cache_info().misses
    measure(text)
    assert parsing.parse.cache_info().misses == n_parses


def test_without_spacy_both_groups_share_one_warning(monkeypatch, caplog):
    monkeypatch.setattr(parsing, "find_spec", lambda name: None)
    row = {
        "speaker": "S1",
        "task": "talk",
        "kind": "spontaneous",
        "transcript": "A dog has a ball.",
    }
    table = measure_corpus(pd.DataFrame([row]), groups="lexical,syntax,coreference", jobs=1)
    assert caplog.text.count("pip install") == 1
    assert "Syntax and coreference are left out" in caplog.text
    assert table["word_count"][0] == 5


@pytest.mark.parametrize("absent", ["spacy", parsing.MODEL])
def test_groups_that_are_not_installed_are_no_defaults(absent, monkeypatch):
    monkeypatch.setattr(parsing, "find_spec", lambda name: name != absent)
    row = {"speaker": "S1", "task": "talk", "kind": "spontaneous", "path": "talk.wav"}
    corpus = read_corpus(pd.DataFrame([row]))

    options = RunOptions(LanguageOptions(), "")

    def defaults():
        return {each.group for each in chosen_features(corpus, [], None, options)}

    without = defaults()
    monkeypatch.setattr(parsing, "find_spec", lambda name: True)
    assert defaults() - without == {"syntax", "coreference"}


_WORDS = "he she it they his that the a and of is sees boy Anna US May five you know , . 's"


@settings(max_examples=30, deadline=None, derandomize=True)
@given(words=st.lists(st.sampled_from(_WORDS.split()), min_size=1, max_size=40))
def test_in_any_jumble_a_chain_runs_forwards_and_keeps_one_pronoun(chains, words):
    for chain in chains(" ".join(words)):
        places = [mention.place for mention in chain]
        assert len(places) > 1
        assert places == sorted(places)
        assert len({mention.head for mention in chain if mention.form == "pronoun"}) <= 1


@pytest.mark.parametrize("name", [RATIO, AMBIGUOUS])
def test_they_are_measured_on_a_speakers_own_words_and_get_no_norms_unless_named(name):
    assert set(CATALOGUE[name].kinds) == {"spontaneous", "recall"}
    assert all(without_norms([name], kind) == [name] for kind in CATALOGUE[name].kinds)
