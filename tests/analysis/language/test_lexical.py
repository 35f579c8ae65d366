import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechnorms.analysis.language import lexical
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.language.text import Text
from speechnorms.analysis.prompts import BUILT_IN, Prompt


def measured(text, language="en", **rest):
    prompt = Prompt(kind="spontaneous", language=language)
    return lexical.measure(Text(text=text, prompt=prompt, **rest))


def test_each_formula():
    # N = 10. V = 6: i, saw, the, dog, and, my. V1 = 3: i, and, my.
    values = measured("I saw the the dog, and my dog saw the.", duration_s=4).values
    assert values["word_count"] == 10
    assert values["words_per_minute"] == 10 / 4 * 60
    assert values["type_token_ratio"] == 6 / 10
    assert values["brunet_index"] == pytest.approx(10**0.744054, rel=1e-5)  # 6 ^ -0.165
    assert values["honore_statistic"] == pytest.approx(100 * 2.302585 / (1 - 3 / 6))
    assert values["repetition_ratio"] == 3 / 10
    assert values["immediate_repetition_ratio"] == 1 / 10
    assert values["first_person_ratio"] == 2 / 10


def test_the_moving_ratio_averages_every_window():
    # The windows hold 1, 2 and 3 different words.
    values = measured("a " * 25 + "b c").values
    assert values["moving_type_token_ratio"] == pytest.approx((1 + 2 + 3) / 3 / 25)


@pytest.mark.parametrize(
    ("text", "polarity"),
    [
        # TextBlob's lexicon gives good 0.7 and terrible -1. A negation multiplies by -0.5.
        ("the dog is good and the cat is terrible", (0.7 - 1) / 2),
        ("the dog there isn’t good", -0.5 * 0.7),
    ],
)
def test_polarity(text, polarity):
    assert measured(text).values["polarity"] == pytest.approx(polarity)


@pytest.mark.parametrize(
    ("text", "ratio"),
    [
        ("Okay, so the dog is, you know, gone. Right?", 4 / 9),
        ("okay so the dog is you know gone right", 4 / 9),
        ("On the right the dog is so big as well. Do you know him?", 0),
    ],
)
def test_discourse_markers_are_told_from_plain_senses(text, ratio):
    assert measured(text).values["discourse_marker_ratio"] == ratio


@pytest.mark.parametrize(("keep", "n_words"), [(False, 5), (True, 8)])
def test_fillers_are_counted_whether_kept_or_not(keep, n_words):
    options = LanguageOptions(keep_fillers=keep)
    values = measured("Umm, he went, uh, to the ER. Mm-hmm.", options=options).values
    assert (values["filler_count"], values["filler_ratio"]) == (3, 3 / 8)
    assert values["word_count"] == n_words


@pytest.mark.parametrize(
    "typed",
    [
        "IT'S MY TWENTY ONE YEAR OLD DOG AND I LOVE MY DOG",
        "It’s my 21-year-old dog [laughs] — and I (coughs) love… my <unk> “dog”!",
        "\ufeffit's my twenty-one year old dog,and\r\ni love my xxx dog *sighs*",
    ],
)
def test_ways_of_typing_give_the_same_values(typed):
    assert measured(typed) == measured("it's my twenty one year old dog and i love my dog")


@pytest.mark.parametrize(
    ("prompt", "said", "rate"),
    [
        # One changed, one left out and one added.
        (
            BUILT_IN["days_of_the_week"],
            "Monday Monday Tuesday Wednesday Friday Saturday Sun",
            3 / 7,
        ),
        (BUILT_IN["counting_1_to_20"], "One, two, um, 3,4,5.", 15 / 20),
        (Prompt(kind="reading", text="At 4:00, count 1.2.3."), "at four count one two three", 0),
        (Prompt(kind="reading", text="1,000 on the 3rd"), "one thousand on the third", 0),
        (Prompt(kind="reading", text="in 1984 (or so)"), "in nineteen eighty-four or so", 0),
        (Prompt(kind="sequence", text="1 2 21", language="de"), "eins zwei einundzwanzig", 0),
    ],
)
def test_word_error_rate(prompt, said, rate):
    assert lexical.measure(Text(text=said, prompt=prompt)).values["word_error_rate"] == rate


def test_another_language_keeps_what_needs_no_word_list():
    result = measured("Er geht äh um das Haus um acht", "de-AT")
    assert (result.values["type_token_ratio"], result.values["filler_count"]) == (6 / 7, 1)
    assert "English only" in result.missing["polarity"]
    assert measured("लड़का पानी पी रहा है।", "hi").values["word_count"] == 5


@pytest.mark.parametrize(
    ("text", "feature", "reason"),
    [
        ("[silence] ...", "word_count", "no words"),
        ("a dog", "type_token_ratio", "fewer than 5"),
        ("one two three four five", "honore_statistic", "no word occurs twice"),
        ("one two three four five", "words_per_minute", "unknown"),
        ("男孩在放风筝，女孩在看书。", "word_count", "no spaces"),
        ("мальчик берёт печенье из банки", "polarity", "another script"),
    ],
)
def test_a_missing_value_has_its_reason(text, feature, reason):
    assert reason in measured(text).missing[feature]


@given(st.text(), st.sampled_from(["en", "de", "zh", "xx"]))
def test_any_text_gives_every_feature_a_number_or_a_reason(text, language):
    result, usual = measured(text, language), measured("a dog")
    assert {*result.values, *result.missing} == {*usual.values, *usual.missing}
    assert all(0 <= value <= 1 for name, value in result.values.items() if "ratio" in name)


@given(st.lists(st.sampled_from(["dog", "cat", "the", "ran"]), min_size=5))
def test_saying_it_all_twice_halves_the_ratio_and_leaves_no_word_single(words):
    assert lexical.type_token_ratio(words * 2) == lexical.type_token_ratio(words) / 2
    assert lexical.honore_statistic(words * 2) == pytest.approx(100 * math.log(2 * len(words)))


@pytest.mark.parametrize("language", ["pt", "pt_BR", "por", "Portuguese"])
def test_a_language_is_known_by_its_tag_or_its_name(language):
    text = Text(text="hum, um cão", prompt=Prompt(kind="spontaneous", language=language))
    assert lexical.measure(text).values["filler_count"] == 1  # um is a word here
