"""Which takes go into a corpus, and what its manifest says of each."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from speechnorms.collector.export.content_units import content_units_cell
from speechnorms.collector.models import Stimulus, Take, Visit
from speechnorms.collector.study import Study

_PROCESSING = {
    "echoCancellation": "echo_cancellation",
    "noiseSuppression": "noise_suppression",
    "autoGainControl": "gain_control",
    "voiceIsolation": "voice_isolation",
}
_SHORTEST_ID = 8  # a shorter label, such as "44", may be someone's honest answer

Row = dict[str, Any]


def choose(takes: Sequence[Take], duplicates: Collection[str]) -> tuple[list[Take], int]:
    """One take for each visit and task, and the number of those that have none fit to use.

    `takes` are in the order spoken. The first accepted one is chosen, since later ones gain from
    practice, unless it is unchecked or flagged and a later one is not. A take whose samples
    disagree with the clock would give a wrong pitch or pace, and is never chosen. Nor is one
    of the `duplicates`, unless the researcher has approved its visit.
    """
    usable: dict[tuple[str, str], list[Take]] = defaultdict(list)
    for take in takes:
        candidates = usable[take.visit_id, take.stimulus.task]
        if take.is_usable and (take.id not in duplicates or take.visit.approved_at):
            candidates.append(take)
    chosen = [min(each, key=_doubts) for each in usable.values() if each]
    return chosen, len(usable) - len(chosen)


def _doubts(take: Take) -> tuple[bool, bool]:
    return _reason(take) == "unchecked", bool(take.flags)


def _reason(take: Take) -> str | None:
    if take.overruled_at is not None:
        return "overruled"
    return take.reason if take.check_due_at is None else "unchecked"


def manifest_rows(
    study: Study,
    chosen: Sequence[Take],
    takes: Sequence[Take],
    names: Mapping[str, str],
    duplicates: Collection[str],
) -> list[Row]:
    """A row for each `chosen` take. `takes` holds their retakes too, in the order spoken."""
    numbers, counts = {}, Counter[tuple[str, str]]()
    for take in takes:
        counts[take.visit_id, take.stimulus.task] += 1
        numbers[take.id] = counts[take.visit_id, take.stimulus.task]
    stimuli = {take.stimulus for take in chosen}
    asked = {each.digest: _asked(study, each, names[each.digest]) for each in stimuli}
    return [
        _row(take, asked[take.stimulus_digest], numbers[take.id], take.id in duplicates)
        for take in chosen
    ]


def _asked(study: Study, stimulus: Stimulus, task: str) -> Row:
    prompt = stimulus.prompt
    return {
        "task": task,
        "kind": prompt.kind,
        "text": prompt.text,
        "repeats": prompt.repeats if prompt.kind == "repetition" else "",
        "language": prompt.language,
        "content_units": content_units_cell(study, stimulus),
    }


def _row(take: Take, asked: Row, number: int, is_duplicate: bool) -> Row:
    visit = take.visit
    corrected = {} if take.transcript is None else {"transcript": take.transcript}
    typed = (visit.answers or {}) | corrected
    return {
        "path": f"audio/{asked['task']}/{visit.speaker_pseudonym}_{visit.id}_{number}.flac",
        "speaker": visit.speaker_pseudonym,
        **asked,
        **{name: _without_ids(text, visit) for name, text in typed.items()},
        "stimulus": take.stimulus_digest,
        "visit": visit.id,
        "take": number,
        "accepted": take.accepted,
        "reason": _reason(take),
        "flags": " ".join([*take.flags, *(["duplicate"] if is_duplicate else [])]),
        "simulated": visit.speaker.simulated,
        "browser": visit.browser,
        "sample_rate_hz": take.rate_hz,
        "processing": _processing(take.capture),
    }


def _without_ids(text: str, visit: Visit) -> str:
    """Crowdworkers are used to being asked for their ID, and type it unasked."""
    if len(text) < _SHORTEST_ID:
        return text
    for known in (visit.participant_id, visit.submission_id, visit.completion_code):
        if known and len(known) >= _SHORTEST_ID and known.lower() in text.lower():
            text = re.sub(re.escape(known), "[removed]", text, flags=re.IGNORECASE)
    return text


def _processing(capture: dict[str, Any]) -> str:
    """The voice processing that stayed on although the recorder asked for none."""
    if still_on := [name for key, name in _PROCESSING.items() if capture.get(key)]:
        return " ".join(still_on)
    return "off" if any(key in capture for key in _PROCESSING) else "unknown"
