import subprocess
import sys

import pytest

from speechnorms.analysis.language import parsing, syntax
from speechnorms.analysis.language.text import Text
from speechnorms.analysis.prompts import Prompt


@pytest.fixture
def measured():
    pytest.importorskip("spacy")
    pytest.importorskip(parsing.MODEL)
    return lambda text: syntax.measure(Text(text=text))


@pytest.mark.parametrize("typed", [str, str.upper])
def test_each_formula(measured, typed):
    # DET ADJ NOUN VERB DET NOUN. PRON AUX VERB ADV ADP DET NOUN CCONJ DET NOUN.
    text = "The little dog stole a sausage. He is, um, running quickly to the tree and the house."
    values = measured(typed(text)).values
    assert values["content_density"] == (4 + 2 + 1 + 1) / (4 + 1 + 1 + 1)
    assert values["idea_density"] == (2 + 1 + 1 + 1 + 1) / 16
    assert (values["noun_verb_ratio"], values["pronoun_noun_ratio"]) == (4 / 2, 1 / 4)
    assert values["utterance_length_words"] == (6 + 10) / 2
    counts = {"noun": 4, "verb": 2, "determiner": 4, "numeral": 0, "interjection": 0}
    counts |= dict.fromkeys(["adjective", "adverb", "auxiliary", "pronoun", "preposition"], 1)
    counts |= {"conjunction": 1, "particle": 0}
    assert {name: 16 * values[f"{name}_proportion"] for name in counts} == counts


def test_dependency_distance(measured):
    # The and little to dog: 2, 1. Dog to stole: 1. A to sausage: 1. Sausage to stole: 2.
    values = measured("The little dog stole a sausage.").values
    assert values["dependency_distance_words"] == (2 + 1 + 1 + 1 + 2) / 5


@pytest.mark.parametrize(
    "text", ["Mr. Lee has a... dog.\nIt ran\naway!", "mister lee has a dog\nit ran away"]
)
def test_sentences_end_at_full_stops_or_else_at_lines(measured, text):
    assert measured(text).values["utterance_length_words"] == (5 + 3) / 2


def test_a_text_without_sentence_ends_has_no_utterance_length(measured):
    result = measured("the dog ran and the cat sat")
    assert "where sentences end" in result.missing["utterance_length_words"]
    assert result.values["noun_proportion"] == 2 / 7


def test_another_language_is_not_tagged_as_english():
    prompt = Prompt(kind="spontaneous", language="de")
    result = syntax.measure(Text(text="Der Hund läuft schnell weg.", prompt=prompt))
    assert result.values == {"utterance_length_words": 5}
    assert "English only" in result.missing["idea_density"]


def test_without_spacy_one_line_says_how_to_get_it():
    code = f"import sys, {syntax.__name__} as s; sys.modules['spacy'] = None; s.prepare(None)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "spacy>=3.8" && python -m spacy' in run.stderr.splitlines()[-1]
