"""Which takes go into a corpus, and what its manifest says of each."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from speechnorms.collector.models import Take

_PROCESSING = {
    "echoCancellation": "echo_cancellation",
    "noiseSuppression": "noise_suppression",
    "autoGainControl": "gain_control",
    "voiceIsolation": "voice_isolation",
}


def choose(takes: Sequence[Take]) -> tuple[list[Take], int]:
    """One take for each visit and task, and the number of those that have none fit to use.

    `takes` are in the order spoken. The first accepted one is chosen, since later ones gain from
    practice, unless it is unchecked or flagged and a later one is not. A take whose samples
    disagree with the clock would give a wrong pitch or pace, and is never chosen.
    """
    usable: dict[tuple[str, str], list[Take]] = defaultdict(list)
    for take in takes:
        candidates = usable[take.visit_id, take.stimulus.task]
        if take.is_usable:
            candidates.append(take)
    chosen = [min(each, key=_doubts) for each in usable.values() if each]
    return chosen, len(usable) - len(chosen)


def _doubts(take: Take) -> tuple[bool, bool]:
    return take.check_due_at is not None, bool(take.flags)


def manifest_rows(chosen: Sequence[Take], takes: Sequence[Take]) -> list[dict[str, Any]]:
    """A row for each `chosen` take. `takes` holds their retakes too, in the order spoken."""
    names, numbers, counts = _task_names(takes), {}, Counter[tuple[str, str]]()
    for take in takes:
        counts[take.visit_id, take.stimulus.task] += 1
        numbers[take.id] = counts[take.visit_id, take.stimulus.task]
    return [_row(take, names[take.stimulus_digest], numbers[take.id]) for take in chosen]


def _task_names(takes: Sequence[Take]) -> dict[str, str]:
    """A task edited in mid-study is another stimulus, so it gets another name: `rainbow-v2`.

    No task's own name has a hyphen. Real speakers' versions are numbered before rehearsals'.
    """
    names, versions = {}, Counter[str]()
    for take in sorted(takes, key=lambda take: take.visit.speaker.simulated):
        if take.stimulus_digest not in names:
            task = take.stimulus.task
            versions[task] += 1
            names[take.stimulus_digest] = f"{task}-v{versions[task]}".removesuffix("-v1")
    return names


def _row(take: Take, task: str, number: int) -> dict[str, Any]:
    prompt, visit = take.stimulus.prompt, take.visit
    return {
        "path": f"audio/{task}/{visit.speaker_pseudonym}_{visit.id}_{number}.flac",
        "speaker": visit.speaker_pseudonym,
        "task": task,
        "kind": prompt.kind,
        "text": prompt.text,
        "repeats": prompt.repeats if prompt.kind == "repetition" else "",
        "language": prompt.language,
        **(visit.answers or {}),
        "stimulus": take.stimulus_digest,
        "visit": visit.id,
        "take": number,
        "accepted": take.accepted,
        "reason": take.reason if take.check_due_at is None else "unchecked",
        "flags": " ".join(take.flags),
        "simulated": visit.speaker.simulated,
        "browser": visit.browser,
        "sample_rate_hz": take.rate_hz,
        "processing": _processing(take.capture),
    }


def _processing(capture: dict[str, Any]) -> str:
    """The voice processing that stayed on although the recorder asked for none."""
    if still_on := [name for key, name in _PROCESSING.items() if capture.get(key)]:
        return " ".join(still_on)
    return "off" if any(key in capture for key in _PROCESSING) else "unknown"
