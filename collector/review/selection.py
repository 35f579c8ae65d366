"""Which takes enter a corpus, and why each of the others does not."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.collector.models import Take, Visit
from speechnorms.collector.review import shared_audio, voices
from speechnorms.collector.review.decision import (
    DECISION,
    IS_BARRED,
    IS_WITHDRAWN,
    MAY_HAVE_RETURNED,
)
from speechnorms.collector.study.tasks import material_digest


class Reason(NamedTuple):
    text: str  # It completes "Left out of the corpus: ...".
    protects_voice: bool = False  # Such a take stays out of an export of all takes too.


REASONS = {
    "withdrawn": Reason("the speaker has withdrawn", True),
    "returned": Reason("the speaker returned the study", True),
    "left": Reason("the speaker may have returned the study", True),
    "withdrawn_copy": Reason(
        "it may be a copy of someone who withdrew or returned the study", True
    ),
    "maybe_withdrawn": Reason(
        "it may be the voice of someone who withdrew or returned the study", True
    ),
    "screened_out": Reason("the speaker was screened out", True),
    "other_account": Reason(
        "the researcher judged that another account is the same person, who counts once", True
    ),
    "other_voice": Reason("the researcher judged that somebody else made this visit", True),
    "rejected": Reason("the visit was rejected"),
    "held": Reason("the visit is held"),
    "asked_to_return": Reason("the speaker was asked to return the study"),
    "refused": Reason("the take was refused"),
    "clock": Reason("its samples disagree with the device’s clock"),
    "shared": Reason("another visit’s take has the same sound"),
    "other_story": Reason("the story was edited between its telling and this retelling"),
    "replaced": Reason("the speaker recorded it again"),
    "not_first": Reason("the first answer counts, and this is a later one"),
}


def left_out(
    session: Session, takes: Sequence[Take], *, include_returned: bool = False
) -> dict[str, str]:
    """A key of REASONS for each take that a corpus leaves out by default, by its ID.

    `takes` must hold every take of their visits, in the order spoken.
    """
    doubts, final = shared_audio.doubts(session), final_takes(takes)
    visits = select(Visit.id, IS_WITHDRAWN, MAY_HAVE_RETURNED, DECISION, Visit.decision)
    of_visit = {}
    for visit_id, is_withdrawn, may_have_returned, decision, own in session.execute(
        visits.where(IS_BARRED)
    ):
        applies = {decision, own, is_withdrawn and "withdrawn", may_have_returned and "left"}
        of_visit[visit_id] = applies - ({"returned", "left"} if include_returned else set())
    # A take can precede this only if the speaker went back and changed an answer.
    for visit_id in session.scalars(select(Visit.id).where(Visit.screened_out_at.is_not(None))):
        of_visit[visit_id] = {*of_visit.get(visit_id, ()), "screened_out"}
    for visit_id, answer in voices.voices(session).left_out.items():
        of_visit[visit_id] = {*of_visit.get(visit_id, ()), answer}

    found, other_stories = {}, _of_other_stories(takes)
    for take in takes:
        applies = {
            *of_visit.get(take.visit_id, ()),
            doubts.get(take.id),
            None if take.is_usable else "clock" if take.accepted else "refused",
            "other_story" if take.id in other_stories else None,
        } - {None}
        if final.get(take.visit_step) is not take:
            applies.add("not_first" if take.stimulus.kind.is_scored else "replaced")
        if applies and (reason := next((name for name in REASONS if name in applies), None)):
            found[take.id] = reason
    return found


def final_takes(takes: Sequence[Take]) -> dict[tuple[str, str], Take]:
    """The take that stands for each step of each visit: the last one that was accepted.

    The speaker was told that it replaces their earlier ones, and may have had good cause to want
    that. So an earlier take comes back only if the researcher refuses the later one. For a scored
    step it is the first one, since a later answer has had practice.
    """
    final: dict[tuple[str, str], Take] = {}
    for take in takes:
        is_answered = take.visit_step in final and take.stimulus.kind.is_scored
        if (take.is_usable or take.is_contested) and not is_answered:
            final[take.visit_step] = take
    return final


def _of_other_stories(takes: Sequence[Take]) -> set[str]:
    """Find the delayed recalls that would be scored against a story that their visit never got."""
    delayed = [take for take in takes if "recalls" in take.stimulus.definition]
    if not delayed:
        return set()
    materials = {each: material_digest(each.definition) for each in {t.stimulus for t in takes}}
    told = {(take.visit_id, take.stimulus.task): take.stimulus for take in reversed(takes)}
    return {
        take.id
        for take in delayed
        if (story := told.get((take.visit_id, take.stimulus.definition["recalls"])))
        and materials[story] != take.stimulus.definition["recalled_material"]
    }
