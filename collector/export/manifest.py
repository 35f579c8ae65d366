"""What a corpus's manifest says of each take."""

import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.analysis.kinds import TASK_KINDS
from speechnorms.analysis.language.content_units import NO_LIST, SCENES
from speechnorms.collector.models import REPEATED_TAKE_IDS, Stimulus, Take, Visit
from speechnorms.collector.study import Study
from speechnorms.collector.study.questions import MANIFEST_COLUMNS
from speechnorms.collector.study.tasks import digest_of, item_definition, material_digest, prompt_of
from speechnorms.collector.visiting.answers import needs_answers
from speechnorms.collector.visiting.presentations import recall_delays_s

_PROCESSING = {
    "echoCancellation": "echo_cancellation",
    "noiseSuppression": "noise_suppression",
    "autoGainControl": "gain_control",
    "voiceIsolation": "voice_isolation",
}
_REPORTED = _PROCESSING.keys() - {"voiceIsolation"}
_UNSURE = re.compile("Android|iOS|Safari")
# A manifest's other columns do not show these reasons for leaving a take out.
_FLAG_OF_REASON = {
    **{name: name for name in ("held", "asked_to_return", "rejected", "replaced", "other_story")},
    "not_first": "replaced",
}
_SHORTEST_ID = 8  # A shorter label, such as "44", may be someone's honest answer.

# A study with questions after its tasks has this column. No question has a hyphen in its name.
CLOSING_COLUMN, UNANSWERED = "closing-questions", "unanswered"
# A study has this one if a scale can exclude people from the norms, and its items can be skipped.
SKIPPED_COLUMN, EXCLUDED = "skipped-items", "excluded"

Row = dict[str, Any]
# These are the columns of every manifest. A question cannot take the name of one, except those
# added here, which studies made by version 0.1.0 were free to use.
_AT_VISIT = MANIFEST_COLUMNS.index("visit")
COLUMNS = (
    *MANIFEST_COLUMNS[:_AT_VISIT],
    *("stimulus_material", "visit", "visit_number", "day"),
    *MANIFEST_COLUMNS[_AT_VISIT + 1 :],
)
# A manifest has one of these only if some row needs it.
STEP_COLUMNS = (
    *("task_form", "task_item", "trial", "take_order"),
    *("time_limit_s", "cue_s", "recall_delay_s"),
)


class _Place(NamedTuple):
    """A visit's place among its speaker's visits."""

    number: int
    day: int
    known_ids: list[str]  # These are from all the speaker's visits, since answers are carried.


def answer_column(question: str) -> str:
    """Name the column for a question's answers. No question has a hyphen in its own name."""
    return f"{question}-answer" if question in (*COLUMNS, *STEP_COLUMNS) else question


def _reason(take: Take) -> str | None:
    if take.overruled_at is not None:
        return "overruled"
    return take.reason if take.check_due_at is None else "unchecked"


def manifest_rows(
    session: Session,
    study: Study,
    chosen: Sequence[Take],
    takes: Sequence[Take],
    names: Mapping[str, str],
    left_out: Mapping[str, str],
) -> list[Row]:
    """Make a row for each `chosen` take.

    `takes` holds their retakes too, in the order spoken. `names` gives the task name of each
    stimulus, and `left_out` says why a take would not be in a corpus by default.
    """
    duplicates = set(session.scalars(REPEATED_TAKE_IDS))

    def flags(take: Take) -> list[str]:
        shared = ["duplicate"] if take.id in duplicates else []
        why = _FLAG_OF_REASON.get(left_out.get(take.id, ""))
        return [*take.flags, *shared, *([why] if why else [])]

    places = _places(session)
    take_numbers = numbered((take.id, take.visit_step) for take in takes)
    parts = {(take.stimulus, take.item) for take in chosen}
    materials = {each.digest: material_digest(each.definition) for each, _ in parts}
    asked = {}
    for stimulus, item in parts:
        keyed = Stimulus(task=stimulus.task, definition=study.latest(stimulus.definition))
        asked[stimulus.digest, item] = _asked(study, keyed, item, names[stimulus.digest])
    visits = {take.visit for take in chosen}
    unanswered = {visit.id: _closing(study, visit) | _skipped(study, visit) for visit in visits}
    answers = {visit.id: _answers(visit, places[visit.id]) for visit in visits}
    return [
        _row(
            take,
            asked[take.stimulus_digest, take.item] | of_step | answers[take.visit_id],
            materials[take.stimulus_digest],
            places[take.visit_id],
            take_numbers[take.id],
            flags(take),
        )
        | unanswered[take.visit_id]
        for take, of_step in zip(chosen, _step_cells(session, study, chosen, takes), strict=True)
    ]


def _step_cells(
    session: Session, study: Study, chosen: Sequence[Take], takes: Sequence[Take]
) -> list[Row]:
    """Give each chosen take its cells of those `STEP_COLUMNS` that the corpus needs."""
    stimuli = {take.stimulus for take in chosen}
    has_trials = max([1, *(take.trial for take in chosen), *(e.n_trials for e in stimuli)]) > 1
    limits_s = {e.digest: prompt_of(e.definition, e.item_names[0]).time_limit_s for e in stimuli}
    forms = {each.digest: each.form for each in stimuli}
    delays_s = recall_delays_s(session, chosen)
    cells: list[Row] = [
        {
            "task_form": forms[take.stimulus_digest] or None,
            "task_item": take.item or None,
            "trial": take.trial if has_trials else None,
            "time_limit_s": limits_s[take.stimulus_digest],
            "cue_s": None if take.cue_s is None else round(take.cue_s, 4),
            "recall_delay_s": round(delays_s[take.id], 1) if take.id in delays_s else None,
        }
        for take in chosen
    ]
    needed = {name for row in cells for name, value in row.items() if value is not None}
    if needed or study.settings.shuffle_tasks:
        steps = dict.fromkeys(take.visit_step for take in takes)
        orders = numbered((step, step[0]) for step in steps)
        for take, row in zip(chosen, cells, strict=True):
            row["take_order"] = orders[take.visit_step]
        needed.add("take_order")
    columns = [name for name in STEP_COLUMNS if name in needed]
    return [{name: "" if row[name] is None else row[name] for name in columns} for row in cells]


def _closing(study: Study, visit: Visit) -> Row:
    if not any(question.after_tasks for question in study.settings.questions):
        return {}
    has_left = needs_answers(study, visit, after_tasks=True)
    return {CLOSING_COLUMN: UNANSWERED if has_left else "done"}


def _skipped(study: Study, visit: Visit) -> Row:
    """Mark whoever is kept out of the norms by a scale whose total is empty, and cannot show it."""
    questions, answers = study.settings.questions, visit.answers or {}
    scales = [q for q in questions if q.total and q.optional and q.exclude_from_norms]
    is_excluded = any(
        each.matches(each.exclude_from_norms, answers) and not answers[each.totals[-1].name]
        for each in scales
    )
    return {SKIPPED_COLUMN: EXCLUDED if is_excluded else "no"} if scales else {}


def _places(session: Session) -> dict[str, _Place]:
    """Visits that are not exported count too, so that no later decision renumbers the others."""
    begun = select(
        Visit.id, Visit.speaker_pseudonym, Visit.recruiter, Visit.consented_at,
        Visit.follow_up_day, Visit.participant_id, Visit.submission_id, Visit.completion_code,
    )  # fmt: skip
    by_speaker = defaultdict(list)
    for visit in session.execute(begun.order_by(Visit.position, Visit.id)):
        by_speaker[visit.speaker_pseudonym].append(visit)
    places = {}
    for visits in by_speaker.values():
        ids = [(each.participant_id, each.submission_id, each.completion_code) for each in visits]
        known_ids = list(filter(None, itertools.chain(*ids)))
        day = 0
        for number, visit in enumerate(visits, 1):
            if visit.recruiter == "rehearsal":  # A rehearsal does not wait for its day.
                day = visit.follow_up_day or 0
            else:  # The days never fall, even if the clock was set back.
                day = max(day, (visit.consented_at - visits[0].consented_at).days)
            places[visit.id] = _Place(number, day, known_ids)
    return places


def numbered(ids_and_groups: Iterable[tuple[Hashable, Hashable]]) -> dict[Hashable, int]:
    """Number the IDs from 1 within each group, in the order given."""
    counters: defaultdict[Hashable, Iterator[int]] = defaultdict(lambda: itertools.count(1))
    return {id_: next(counters[group]) for id_, group in ids_and_groups}


def _asked(study: Study, stimulus: Stimulus, item: str, task: str) -> Row:
    prompt = prompt_of(stimulus.definition, item)
    return {
        "task": task,
        "kind": prompt.kind,
        "text": prompt.text,
        "repeats": prompt.repeats if "repeats" in TASK_KINDS[prompt.kind].keys else "",
        "language": prompt.language,
        "content_units": content_units_cell(study, stimulus, item),
    }


def _answers(visit: Visit, place: _Place) -> Row:
    typed = (visit.answers or {}).items()
    return {answer_column(name): _without_ids(text, place.known_ids) for name, text in typed}


def _row(
    take: Take, asked: Row, material: str, place: _Place, number: int, flags: list[str]
) -> Row:
    visit, typed = take.visit, take.transcript
    item = f"_item-{take.item}" if take.item else ""
    trial = f"_trial-{take.trial}" if take.trial > 1 else ""
    file = f"{visit.speaker_pseudonym}_{visit.id}{item}{trial}_{number}.flac"
    return {
        "path": f"audio/{asked['task']}/{file}",
        "speaker": visit.speaker_pseudonym,
        **asked,
        **({} if typed is None else {"transcript": _without_ids(typed, place.known_ids)}),
        "stimulus": take.stimulus_digest,
        "stimulus_material": material,
        "visit": visit.id,
        "visit_number": place.number,
        "day": place.day,
        "take": number,
        "accepted": take.accepted,
        "reason": _reason(take),
        "flags": " ".join(flags),
        "simulated": visit.speaker.simulated,
        "browser": take.browser,
        "sample_rate_hz": take.rate_hz,
        "processing": _processing(take.capture, take.browser),
    }


def _without_ids(text: str, known_ids: Iterable[str]) -> str:
    """Remove the speaker's platform IDs and codes from a text. Crowdworkers often type them in."""
    if len(text) < _SHORTEST_ID:
        return text
    for known in known_ids:
        if len(known) >= _SHORTEST_ID and known.lower() in text.lower():
            text = re.sub(re.escape(known), "[removed]", text, flags=re.IGNORECASE)
    return text


def _processing(capture: Mapping[str, Any], browser: str) -> str:
    """The voice processing that stayed on although the recorder asked for none.

    It is "off" only where the browser can know. Chrome on Android never opens the unprocessed
    input, and Safari, which every browser on iOS is built on, has no switch for gain or noise.
    """
    if still_on := [name for key, name in _PROCESSING.items() if capture.get(key)]:
        return " ".join(still_on)
    return "off" if capture.keys() >= _REPORTED and not _UNSURE.search(browser) else "unknown"


def content_units_cell(study: Study, stimulus: Stimulus, item: str = "") -> str:
    """Name the content units of the story or picture that was given, whatever its task's name."""
    given = item_definition(stimulus.definition, item)
    if units := given.get("content_units"):
        return str(units)
    picture = given["picture"]
    for task in study.tasks:
        is_same = (task.name, task.definition["picture"]) == (stimulus.task, picture)
        if is_same and task.form == stimulus.form and task.settings.content_units:
            return task.settings.content_units
    return _our_scenes().get(picture, NO_LIST if stimulus.task in SCENES else "")


@cache
def _our_scenes() -> dict[str, str]:
    pictures = resources.files("speechnorms.hit_templates") / "pictures"
    return {digest_of((pictures / f"{name}.svg").read_bytes()): name for name in SCENES}
