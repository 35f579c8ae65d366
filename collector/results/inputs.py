"""The visits that a result is made from, and who is still recording."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from speechnorms.collector.limits import MAX_TAKE_S
from speechnorms.collector.models import Speaker, Stimulus, Take, Visit, now
from speechnorms.collector.review import shared_audio, voices
from speechnorms.collector.review.decision import IS_BARRED
from speechnorms.collector.study.tasks import digest_of, material_digest


@dataclass
class Inputs:
    visits: dict[str, str] = field(default_factory=dict)  # Each visit's ID gives its speaker.
    facts: list[str] = field(default_factory=list)

    @property
    def digest(self) -> str:
        """It changes with a take, verdict, transcript, answer, answer key, decision or doubt."""
        return digest_of(repr(self.facts).encode())


def reference_inputs(session: Session, *, include_rehearsal: bool) -> Inputs:
    wanted = ~Speaker.is_patient & Speaker.simulated.in_([False, include_rehearsal])
    everyone = Inputs()
    for each in speakers_inputs(session, wanted).values():
        everyone.visits |= each.visits
        everyone.facts += each.facts
    return everyone


def speakers_inputs(session: Session, which: ColumnElement[bool]) -> dict[str, Inputs]:
    """Give the inputs of each of these speakers who has a take in a visit that may be used."""
    facts = select(
        Speaker.pseudonym, Visit.id, Visit.answers, Take.id, Take.accepted, Take.flags,
        Take.transcript, Take.is_contested, Take.stimulus_digest,
    )  # fmt: skip
    takes = facts.select_from(Take).join(Take.visit).join(Visit.speaker)
    takes = takes.where(which, Take.finished_at.is_not(None), ~IS_BARRED)
    found: defaultdict[str, Inputs] = defaultdict(Inputs)
    doubts = shared_audio.doubts(session)
    left_out = voices.voices(session).left_out
    keys = _answer_keys(session)
    for row in session.execute(takes.order_by(Take.position, Take.id)):
        found[row[0]].visits[row[1]] = row[0]
        doubt = left_out.get(row[1]) or doubts.get(row[3])
        found[row[0]].facts.append(repr((row[:-1], doubt)) + keys.get(row[-1], ""))
    return dict(found)


def _answer_keys(session: Session) -> dict[str, str]:
    """Digest each scored task's answer key, which an edit can change under the same stimulus.

    The key of a later wording of the instructions serves the earlier ones too.
    """
    stimuli = session.scalars(select(Stimulus).order_by(Stimulus.digest))
    scored, alike = [each for each in stimuli if each.kind.is_scored], defaultdict(list)
    for each in scored:
        alike[material_digest(each.definition)].append(each.definition)
    keys = {key: digest_of(json.dumps(own, sort_keys=True).encode()) for key, own in alike.items()}
    return {each.digest: keys[material_digest(each.definition)] for each in scored}


def recording_speakers(session: Session, *, rest_s: float) -> set[str]:
    """Those in mid-visit, on any node, who have a take open or ended one in the last `rest_s`."""
    is_open = Take.finished_at.is_(None) & (Take.opened_at > now() - timedelta(seconds=MAX_TAKE_S))
    is_recent = Take.finished_at > now() - timedelta(seconds=rest_s)
    speakers = select(Visit.speaker_pseudonym).join(Take).where(Visit.completed_at.is_(None))
    return set(session.scalars(speakers.where(is_open | is_recent)))
