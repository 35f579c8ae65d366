"""The datasheet: how a corpus came about, told from the study's own records."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib import metadata
from statistics import median

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from speechnorms.collector.export.manifest import Row
from speechnorms.collector.models import Consent, Speaker, Stimulus, Take, Visit
from speechnorms.collector.review.selection import REASONS
from speechnorms.collector.study import Study
from speechnorms.collector.study.questionnaire import listed

RETURNS_UNKNOWN = (
    "Prolific could not be asked who has returned the study, so this corpus may hold people who "
    "have withdrawn."
)
_LIMITS = """\
- Speakers chose to take part, so they are no random sample of any population.
- Answers are the speakers' own, and nobody was examined. This is a research corpus, not a basis
  for diagnosis.
- Microphones and rooms were not controlled. Levels are not calibrated, and a device may process
  sound without saying so.
- The checks ask whether a task was done, not how well, and can be wrong.
- Names are pseudonyms, but a voice can be recognised, and free speech or a typed answer may name
  a person.
- A speaker may withdraw later. Ask the researcher for the current corpus before passing it on."""


def datasheet(
    session: Session,
    study: Study,
    copied: Sequence[tuple[Take, Row]],
    takes: Sequence[Take],
    left_out: Mapping[str, str],
    *,
    all_takes: bool,
    are_returns_unknown: bool,
) -> str:
    """Write the datasheet as Markdown.

    `takes` are all that could have been exported. It gives months and never dates, which would help
    to identify people.
    """
    visits = list(dict.fromkeys(take.visit for take, _ in copied))
    stimuli = {take.stimulus for take, _ in copied}
    n_simulated = len({row["speaker"] for _, row in copied if row["simulated"]})
    parts = [f"# Datasheet: {_text(study.settings.title)}"]
    if n_simulated:
        parts.append(f"**Simulated speakers: {n_simulated}.** Their voices are synthetic.")
    parts += [
        f"Written by speechnorms {metadata.version('speechnorms')}. `manifest.csv` lists the "
        "takes, `dictionary.csv` explains its columns, and `SHA256SUMS` has the checksums.",
        "## Contents",
        _contents(copied, visits),
        "## Speakers",
        _speakers(study, [visit for visit in visits if not visit.speaker.is_patient]),
        *_patients(study, [visit for visit in visits if visit.speaker.is_patient]),
        "## Tasks",
        *_order(study, stimuli),
        *_tasks(copied, stimuli),
        "## Left out",
        "Refused and replaced takes are included, and those of held and rejected visits."
        if all_takes
        else _which_takes(copied, stimuli),
        _left_out(session, copied, takes, left_out),
        *_screening(session, study),
        *([f"**{RETURNS_UNKNOWN}**"] if are_returns_unknown else []),
        "## Consent",
        *_consents(session, visits),
        "## Limits",
        _LIMITS,
    ]
    return "\n\n".join(parts) + "\n"


def _contents(copied: Sequence[tuple[Take, Row]], visits: Sequence[Visit]) -> str:
    rows = [row for _, row in copied]
    seconds = sum((take.n_samples or 0) / take.rate_hz for take, _ in copied)
    return _table(
        {
            "Speakers": len({row["speaker"] for row in rows}),
            "Visits": len(visits),
            **_later_visits(rows),
            "Takes": len(rows),
            "Minutes of audio": f"{seconds / 60:.1f}",
            "Visits by month of consent": _tally(f"{v.consented_at:%Y-%m}" for v in visits),
            "Visits by route of recruitment": _tally(visit.recruiter for visit in visits),
            "Takes by browser": _tally(row["browser"] for row in rows),
            "Takes by sample rate in Hz": _tally(row["sample_rate_hz"] for row in rows),
            "Takes by voice processing": _tally(row["processing"] for row in rows),
            "Takes by reason for the verdict": _tally(row["reason"] for row in rows),
            "Takes by flag": _tally(flag for row in rows for flag in row["flags"].split()),
            "Takes with a corrected transcript": sum("transcript" in row for row in rows),
        }
    )


def _later_visits(rows: Sequence[Row]) -> dict[str, str]:
    days = defaultdict(list)
    for _, number, day in {(row["visit"], row["visit_number"], row["day"]) for row in rows}:
        days[number].append(day)
    return {
        f"Visits with visit_number {number}": f"{len(each)}, from day {min(each)} to {max(each)} "
        f"after the first (median {median(each):g})"
        for number, each in sorted(days.items())
        if number > 1
    }


def _speakers(study: Study, visits: Sequence[Visit]) -> str:
    first: dict[str, dict[str, str]] = {}
    for visit in sorted(visits, key=lambda visit: visit.position):
        first.setdefault(visit.speaker_pseudonym, visit.answers or {})
    facts = {}
    for column in (each for question in study.settings.questions for each in question.columns):
        given = [each[column.name] for each in first.values() if each.get(column.name)]
        facts[column.name] = f"{len(given)} answered"
        if column.choices:
            known = (answer if answer in column.choices else "other" for answer in given)
            facts[column.name] += f": {_tally(known)}"
        elif column.range and (numbers := [int(a) for a in given if re.fullmatch(r"-?\d+", a)]):
            facts[column.name] += f": from {min(numbers)} to {max(numbers)}"
    return _table(facts) if facts else "The study asks no questions."


def _patients(study: Study, visits: Sequence[Visit]) -> Iterable[str]:
    if n_patients := len({visit.speaker_pseudonym for visit in visits}):
        yield "## Patients"
        yield (
            f"Speakers whom the researcher declared patients: {n_patients}, with {len(visits)} "
            "visits. They never enter the norms, and are not counted under Speakers above."
        )
        yield _speakers(study, visits)


def _order(study: Study, stimuli: Collection[Stimulus]) -> Iterable[str]:
    """Say how the study now shuffles and deals. The manifest has what each visit got."""
    settings = study.settings
    if settings.shuffle_tasks:
        yield f"These tasks swap places at random in each visit: {_names(settings.shuffle_tasks)}."
    if shuffled := [task.name for task in settings.tasks if task.shuffle]:
        yield f"Each visit gets the items of these tasks in a random order: {_names(shuffled)}."
    if any(each.form for each in stimuli):
        later = "the next one" if settings.forms_by == "visit" else "the same one"
        yield f"Speakers are dealt the forms in turn, and get {later} at a later visit."


def _tasks(copied: Sequence[tuple[Take, Row]], stimuli: Collection[Stimulus]) -> Iterable[str]:
    by_name, forms = defaultdict(list), {each.digest: each.form for each in stimuli}
    for take, row in copied:
        by_name[row["task"], forms[row["stimulus"]]].append((take, row))
    for (name, form), takes in sorted(by_name.items()):
        stimulus = takes[0][0].stimulus
        unlisted = {"name", "form", "items", "recalled_material"}
        unlisted |= {"repeats"} - set(stimulus.kind.keys)
        facts = {"Stimulus": stimulus.digest, **_given(stimulus.definition, unlisted)}
        for item, given in stimulus.definition.get("items", {}).items():
            facts[f"Item {item}"] = "; ".join(f"{k}: {v}" for k, v in _given(given).items())
        if (n_trials := max(take.trial for take, _ in takes)) > 1:
            facts["Trials"] = n_trials
        n_speakers = len({row["speaker"] for _, row in takes})
        yield f"### `{name}`" + (f", form `{form}`" if form else "")
        yield _table(facts | {"Speakers": n_speakers, "Takes": len(takes)})


def _given(definition: Mapping[str, object], unlisted: Collection[str] = ()) -> dict[str, object]:
    return {
        key.capitalize().replace("_", " "): value
        for key, value in definition.items()
        if value and key not in unlisted
    }


def _which_takes(copied: Sequence[tuple[Take, Row]], stimuli: Collection[Stimulus]) -> str:
    has_steps = any(take.item or take.trial > 1 for take, _ in copied)
    is_scored = any(each.kind.is_scored for each in stimuli)
    return (
        f"Each visit gives at most one take of each task{', item and trial' if has_steps else ''}: "
        f"the last accepted one{', or the first if the answer is scored' if is_scored else ''}. "
        "Unfinished visits count."
    )


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _left_out(
    session: Session,
    copied: Sequence[tuple[Take, Row]],
    takes: Sequence[Take],
    left_out: Mapping[str, str],
) -> str:
    kept = {take.id for take, _ in copied}
    reasons = Counter(left_out.get(take.id) for take in takes if take.id not in kept)
    withdrawn = select(func.count()).where(Speaker.withdrawn_at.is_not(None), ~Speaker.simulated)
    facts: dict[str, object] = {
        f"Takes left out because {REASONS[reason].text if reason else 'their file is damaged'}": n
        for reason, n in reasons.most_common()
    }
    facts["Speakers who withdrew"] = session.scalar(withdrawn)
    return _table(facts)


def _screening(session: Session, study: Study) -> Iterable[str]:
    real = select(func.count()).select_from(Visit).join(Speaker).where(~Speaker.simulated)
    n_screened_out = session.scalar(real.where(Visit.screened_out_at.is_not(None)))
    rules = [
        f"{q.name} is {listed(q.screen_out)}" for q in study.settings.questions if q.screen_out
    ]
    if rules or n_screened_out:
        yield "## Screening"
        yield _table(
            {
                "The study now screens out if": "; or if ".join(rules) or "never",
                "Visits that were screened out, and are not in this corpus": n_screened_out,
            }
        )


def _consents(session: Session, visits: Sequence[Visit]) -> Iterable[str]:
    for digest, count in Counter(visit.consent_digest for visit in visits).items():
        yield f"Text `{digest}`. Visits that agreed to it: {count}."
        lines = session.get_one(Consent, digest).text.strip().splitlines()
        yield "\n".join(f"> {line}".rstrip() for line in lines)


def _tally(values: Iterable[object]) -> str:
    counts = sorted(Counter(map(str, values)).items())
    return ", ".join(f"{value} ({count})" for value, count in counts) or "none"


def _table(facts: Mapping[str, object]) -> str:
    rows = [f"| {_text(name)} | {_text(value)} |" for name, value in facts.items()]
    return "\n".join(["| What | Value |", "|---|---|", *rows])


def _text(value: object) -> str:
    return re.sub(r"([\\`*|<\[])", r"\\\1", " ".join(str(value).split()))
