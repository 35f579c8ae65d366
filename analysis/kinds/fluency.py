"""Verbal fluency: as many animals, words with one letter, or items of a list as time allows."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from speechnorms.analysis.kinds._kind import SimulatedVoice, TaskKind
from speechnorms.analysis.language.fluency.target import Target, target_of
from speechnorms.analysis.prompts import Prompt
from speechnorms.analysis.verdict import Unusable, microphone_check

if TYPE_CHECKING:
    import numpy as np

_USUAL_LIMIT_S = 60
_ANIMALS = (
    "dog, cat, hamster, rabbit; horse, cow, pig, sheep, goat, chicken; lion, tiger, elephant, "
    "giraffe, zebra, monkey; whale, dolphin, shark, octopus; eagle, penguin, parrot; wolf, fox, "
    "squirrel, polar bear; snake, lizard, crocodile, turtle"
)
_INTRUSIONS = ("table", "window")


def text_fault(prompt: Prompt) -> str | None:
    if bracketed := re.search(r"[^,;\n]*[(\[][^,;\n]*", prompt.text):
        return (
            f"text has {bracketed[0].strip()!r}, and a speaker would have to say the words in "
            "brackets too. Remove them, or join the names of one thing as in aubergine/eggplant."
        )
    if target_of(prompt.text):
        return None
    return (
        f'text is {prompt.text!r}, but a fluency task needs "animals", one letter such as "F", or '
        'a list of the right answers such as "apple, pear, aubergine/eggplant".'
    )


def _answers(target: Target, rng: np.random.Generator) -> list[str]:
    """List right answers in a random order. Animals come in clusters."""
    if target.items:
        return [target.items[place][0] for place in rng.permutation(len(target.items))]
    if target.letter:
        endings = ("at", "in", "ill", "and", "old", "un", "ee", "ort", "ame", "ight", "ace", "ail")
        return [target.letter + ending for ending in rng.permutation(endings)]
    clusters = [cluster.split(", ") for cluster in rng.permutation(_ANIMALS.split("; "))]
    return [
        str(name) for names in clusters for name in rng.permutation(names)[: rng.integers(2, 6)]
    ]


def simulate(voice: SimulatedVoice, prompt: Prompt, rng: np.random.Generator) -> np.ndarray:
    """The answers come ever more slowly, and now and then one is repeated or wrong."""
    import numpy as np

    answers = _answers(target_of(prompt.text) or Target(), rng)
    limit_s = prompt.time_limit_s or _USUAL_LIMIT_S
    # A simulated take gets a moment of silence at each end, which must fit the limit too.
    sound = np.zeros(round(max(1, limit_s - 0.8) * voice.rate_hz))
    at_s, usual_pause_s = rng.uniform(0.1, min(1.5, limit_s / 8)), rng.uniform(0.6, 1.5)
    said: list[str] = []
    while answers:
        slips = [*said[:-1], str(rng.choice(_INTRUSIONS))]
        word = str(rng.choice(slips)) if said and rng.random() < 0.08 else answers.pop(0)
        spoken = voice.say([word], prompt.language, rng, pause_s=0)
        room = sound[round(at_s * voice.rate_hz) :]
        if said and len(spoken) > len(room):
            break
        room[: len(spoken)] = spoken[: len(room)]
        said.append(word)
        at_s += len(spoken) / voice.rate_hz + usual_pause_s * rng.uniform(0.4, 1.2 + at_s / 15)
    return sound


KIND = TaskKind(
    name="fluency",
    required_keys=("text", "seconds"),
    optional_keys=(),
    material="words",
    presentation="revealed",
    text_fault=text_fault,
    is_answer_key=lambda text: bool((target := target_of(text)) and target.items),
    check=microphone_check,
    word_test=None,
    refusals=Unusable,
    features=("fluency", "quality", "decay_time_s"),
    main_measures=(
        *("fluency_correct_count", "fluency_repetition_count", "fluency_intrusion_count"),
        *("fluency_first_word_latency_s", "fluency_switch_count", "fluency_cluster_size_words"),
    ),
    is_transcribed=True,
    is_running_speech=True,
    tiers=(),
    simulate=simulate,
)
