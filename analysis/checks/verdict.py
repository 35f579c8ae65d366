"""The check's answer, and the sentence that goes with each reason."""

from dataclasses import dataclass, field

# Templates over a verdict's details. A study can replace or translate each one.
ADVICE: dict[str, str] = {
    "ok": "Thank you, that recording is fine.",
    "silent": "We could not hear anything; please check that your microphone is on and try again.",
    "no_voice": "We could not hear your voice; please move closer to the microphone and try again.",
    "clipped": "The sound was too loud for the microphone; please move back a little and retry.",
    "noisy": "Background noise covered your voice; please try again somewhere quieter.",
    "not_vowel": "We did not hear one long, steady sound; please take a breath and hold the vowel.",
    "vowel_too_short": "That was a little short; please take a breath and hold the sound longer.",
    "not_syllables": "We did not hear “{text}” over and over; please repeat it until the end.",
    "syllables_too_short": "That was a little short; please keep repeating “{text}” until the end.",
    "no_word": "We did not hear the word; please say it {repeats} times.",
    "said_once": "We heard the word only once; please say it {repeats} times.",
    "too_few_repeats": "We heard the word {count} times; please say it {repeats} times.",
    "too_many_repeats": "We heard the word about {count} times; please say it {repeats} times.",
    "different_words": "We heard different words; please say the same word {repeats} times.",
    "wrong_word": "We did not catch the word “{text}”; please say it {repeats} times.",
    "wrong_text": "We did not catch the words we asked for; please look at the task and try again.",
    "incomplete": "We heard only part of it; please go from the beginning right to the end.",
    "not_speech": "We did not hear you talking; please tell us in your own words.",
    "too_little_speech": "That was a little short; please talk for at least {wanted_s} seconds.",
}


@dataclass(frozen=True)
class Verdict:
    accepted: bool
    reason: str = "ok"  # a key of ADVICE
    details: dict[str, int | str] = field(default_factory=dict)  # what the template may name
    flags: tuple[str, ...] = ()  # the device's faults, such as "fade"; never held against anyone
    pending: bool = False  # accepted for now: the words could not be checked yet
    heard: str = ""  # the words recognised before the answer was known; not a transcript

    @property
    def advice(self) -> str:
        return ADVICE[self.reason].format(**self.details)


def refusal(reason: str, **details: int | str) -> Verdict:
    return Verdict(accepted=False, reason=reason, details=details)
