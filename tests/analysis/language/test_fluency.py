from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechnorms import mark_responses
from speechnorms.analysis.acoustics.take import AnalysedTake
from speechnorms.analysis.audio import RATE_HZ, Recording
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.kinds import TASK_KINDS
from speechnorms.analysis.language.fluency.measures import measure
from speechnorms.analysis.language.fluency.talk import tokens_of
from speechnorms.analysis.language.text import Text, TimedWord
from speechnorms.analysis.prompts import Prompt
from tests.analysis.checks import spoken

ANIMALS = Prompt(kind="fluency", text="animals", time_limit_s=45, cue_s=2)
SIGNS = {"correct": "", "repetition": "=", "intrusion": "!"}
FRUIT = "apple, pear, aubergine/eggplant, passionfruit, grapes, banana"


def marked(said, text="animals", language="en"):
    return ", ".join(SIGNS[r.mark] + r.item for r in mark_responses(said, text, language))


def bare(said):
    return said.lower().translate(str.maketrans("", "", ",.?"))


@pytest.mark.parametrize(
    ("text", "said", "expected"),
    [
        ("animals", "Um, dog, did I say dog? Oh a polar bear, bears", "dog, polar bear, bear"),
        ("animals", "Mice, wolves, chimps, chimpanzee", "mouse, wolf, chimpanzee, =chimpanzee"),
        ("animals", "Sea-horse, cow, sea horse, guineapig", "seahorse, cow, =seahorse, guinea pig"),
        ("animals", "dog, cat, fish, horse, fly, koala bear", "dog, cat, fish, horse, fly, koala"),
        ("animals", "Sheep, ewe, lamb, puma, mountain lion", "sheep, ewe, lamb, cougar, =cougar"),
        ("animals", "Girafe, rhinocerous, mousse, numbat", "giraffe, rhinoceros, moose, numbat"),
        ("animals", "cat, table, big brown cow, and a spoon, owl", "cat, !table, cow, !spoon, owl"),
        ("animals", "Oh man, my head is blank. What does a zoo have? When I was a kid", ""),
        ("animals", "Cow, gi giraffe, sorry, doctor, giraffe", "cow, giraffe, =giraffe"),
        ("animals", "Things that fly, oh dear, bear with me, what other birds are there", ""),
        ("F", "fish, for a second, farm, farmer, fishing", "fish, farm, farmer, =fish"),
        ("F", "France, 40, phone, fast, faster", "!france, !forty, !phone, fast, =fast"),
        ("a", "Ant, and a, um, arm, I can't think of any more, axe, about", "ant, arm, axe, about"),
        ("S", "So, sun, sorry, cell, let me see, I said sun, seed, see", "sun, sell, seed, see"),
        ("1. apple, 2) pear\n3\tfig\tplum", "Fig, apple, plum, pear", "fig, apple, plum, pear"),
        (FRUIT, "Apples, egg plant, chair, grape", "apple, aubergine, !chair, grapes"),
        (FRUIT, "passion fruit, bananna, I don't know, pair", "passionfruit, banana, pear"),
    ],
)  # fmt: skip
def test_responses_are_marked_alike_with_and_without_punctuation(text, said, expected):
    assert marked(said, text) == expected
    assert marked(bare(said), text) == expected


def test_commas_tell_one_name_from_two():
    said = "cat fish, shark, goblin shark, macaque monkey, polar, bear, owl"
    assert marked(said) == "catfish, shark, goblin shark, macaque, polar bear, owl"


def test_other_languages_have_lists_and_letters_but_no_animals():
    said = "alors, des pommes, euh, je ne sais pas, table, peches, pomme"
    assert marked(said, "pomme, poire, pêche", "fr") == "pomme, !table, pêche, =pomme"
    marks = [each.mark for each in mark_responses("Ärger, also, Affe, acht, Affen", "A", "de")]
    assert marks == ["correct", "correct", "intrusion", "repetition"]
    with pytest.raises(SpeechnormsError, match="English only"):
        mark_responses("chien", "animals", "fr")
    missing = measure(Text(text="chien", prompt=replace(ANIMALS, language="fr"))).missing
    assert "English only" in missing["fluency_correct_count"]
    polish = measure(Text(text="kot, no, koc", prompt=replace(ANIMALS, text="K", language="pl")))
    assert polish.values["fluency_correct_count"] == 2
    assert "asides cannot be told" in polish.missing["fluency_intrusion_count"]


SCRAPS = "- , . é 7 ' _ / fox sea um uh-huh for polar the \n"
NAMES = ["dog", "zebra", "polar bear", "owl", "guinea pig", "salmon", "ant", "komodo dragon"]
ASIDES = ["um", "let me think", "what else", "this is hard", "I can't think of any more"]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(NAMES + ASIDES)), st.sampled_from([", ", ". ", "\n", " "]))
def test_asides_and_punctuation_change_no_count(pieces, gap):
    names = [piece for piece in pieces if piece in NAMES]
    expected = ["=" * (name in names[:place]) + name for place, name in enumerate(names)]
    assert marked(gap.join(pieces)) == ", ".join(expected)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(SCRAPS.split(" "))), st.sampled_from(["animals", "F", FRUIT]))
def test_responses_point_at_the_words_that_the_other_measures_count(pieces, text):
    said = " ".join(pieces)
    forms = Text(text=said).speech.forms
    assert [token.form for token in tokens_of(said, "en")] == forms
    for response in mark_responses(said, text):
        assert response.said.split() == forms[response.start : response.stop]


def timed(prompt=ANIMALS, **starts_s):
    words = tuple(TimedWord(word, at_s, at_s + 0.4) for word, at_s in starts_s.items())
    return measure(Text(text=", ".join(starts_s), prompt=prompt, timed_words=words))


def test_intervals_and_the_limit_count_from_the_cue():
    found = timed(dog=3, cat=16.9, cow=17.1, dogs=20, table=30, owl=46.9, ant=47.1)
    counts = ("correct", "repetition", "intrusion", "0_15_s", "15_30_s", "30_45_s")
    assert [found.values[f"fluency_{name}_count"] for name in counts] == [4, 1, 1, 2, 1, 1]
    assert "time limit" in found.missing["fluency_45_60_s_count"]
    assert [row["mark"] for row in found.responses][-2:] == ["correct", "late"]


def test_no_speech_is_missing_but_no_answer_is_zero():
    assert not measure(Text(text="", prompt=ANIMALS)).values
    found = measure(Text(text="Um, I don't know.", prompt=ANIMALS))
    assert found.values["fluency_correct_count"] == 0
    assert {"fluency_switch_count", "fluency_0_15_s_count"} < found.missing.keys()


@pytest.mark.parametrize(
    ("text", "said", "sizes"),
    [
        ("animals", "dog, cat, tiger, lion, salmon, cow, pig", [1, 2, 0, 1]),  # Cat is in two.
        ("S", "sand, stand, sun, soon, slip, slow, skirt", [1, 1, 1, 0]),  # rhyme, vowel, letters
    ],
)
def test_clusters_are_counted_from_their_second_word(text, said, sizes):
    values = measure(Text(text=said, prompt=replace(ANIMALS, text=text))).values
    assert values["fluency_switch_count"] == len(sizes) - 1
    assert values["fluency_cluster_count"] == np.count_nonzero(sizes)
    assert values["fluency_cluster_size_words"] == np.mean(sizes)


def test_values_are_missing_where_the_sound_and_the_words_disagree():
    prompt = replace(ANIMALS, time_limit_s=1, cue_s=0)
    samples = spoken.said("dog, cat, horse, cow, pig, sheep, zebra, lion, tiger, elephant")
    take = AnalysedTake(
        recording=Recording(samples=samples, rate_hz=RATE_HZ), prompt=prompt, material="words"
    )
    missing = measure(Text(text="dog, cat", prompt=prompt, take=take)).missing
    assert "after the time limit" in missing["fluency_correct_count"]

    # A word that is heard where no utterance stands out is not given another utterance's time.
    late = Recording(samples=np.pad(samples, (3 * RATE_HZ, 0)), rate_hz=RATE_HZ)
    quiet = AnalysedTake(recording=late, prompt=prompt, material="words")
    words = (TimedWord("dog", 1, 1.4),)
    text = Text(text="dog", prompt=replace(prompt, time_limit_s=5), take=quiet, timed_words=words)
    assert "too faint" in measure(text).missing["fluency_first_word_latency_s"]

    trimmed = measure(replace(text, prompt=replace(prompt, time_limit_s=60)))
    assert "stops before the time limit" in trimmed.missing["fluency_correct_count"]


@pytest.mark.parametrize("text", ["", "fruits", "fruits.txt", "7"])
def test_a_text_that_names_no_answers_is_refused(text):
    assert "one letter" in TASK_KINDS["fluency"].text_fault(replace(ANIMALS, text=text))


class Stenographer:
    """This voice takes half a second for each phrase, and notes it down."""

    rate_hz = 100

    def __init__(self):
        self.phrases = []

    def say(self, phrases, language, rng, *, pause_s):
        self.phrases += phrases
        return np.ones(50)


def test_simulated_speakers_vary_make_slips_and_stop_in_time():
    counts, marks = set(), set()
    for seed in range(12):
        voice = Stenographer()
        sound = TASK_KINDS["fluency"].simulate(voice, ANIMALS, np.random.default_rng(seed))
        assert len(sound) <= ANIMALS.time_limit_s * voice.rate_hz
        found = [each.mark for each in mark_responses(", ".join(voice.phrases), "animals")]
        counts.add(found.count("correct"))
        marks.update(found)
    assert len(counts) > 4
    assert marks == SIGNS.keys()


def test_a_list_with_a_note_in_brackets_is_refused():
    prompt = Prompt(kind="fluency", text="apple, aubergine (eggplant), pear")
    assert "has 'aubergine (eggplant)'" in TASK_KINDS["fluency"].text_fault(prompt)
