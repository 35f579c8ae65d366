"""`speechnorms review`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from speechnorms.collector.cli._shared import (
    explaining_ctrl_c,
    ids_option,
    offer_erasure,
    study_folder,
    who,
    yes,
)

if TYPE_CHECKING:
    from speechnorms.collector.paying.cases import Case
    from speechnorms.collector.review.voices import Pair

_ONLY_COUNTED = ("ready", "screened_out_on_mturk", "screened_out", "working", "settled")
_ANSWERS = {
    "other_account": "you judged it the same person as another account",
    "other_voice": "you judged it a visit by somebody else",
}
_VERBS = {
    "approved": ("To approve", "Approved"),
    "held": ("To hold", "Put on hold"),
    "asked_to_return": ("To ask for a return", "Return requests"),
    "rejected": ("To reject", "Rejections"),
}


@click.command("review")
@study_folder
@ids_option("--approve", "Approve only these, even if there are doubts about them.")
@ids_option("--hold", "Do not pay, count or export these for now.")
@ids_option("--request-return", "Ask these participants to return the study.")
@ids_option("--reject", "Reject these. Never reject anyone for poor audio.")
@click.option(
    "--message",
    default="",
    help="The text that is sent to those who are rejected or asked to return the study.",
)
@yes
def command(folder: Path, **options: Any) -> None:
    """Compare submissions with their visits, and approve them.

    DIR is the study's folder. With --yes, every finished visit with nothing doubtful in it is
    approved. IDS are submissions, participants or speakers, separated by commas. Nobody is rejected
    unless you name them.
    """
    from speechnorms.collector.paying import review
    from speechnorms.collector.paying.money import format_totals

    with explaining_ctrl_c(options["yes"]):
        done = review(folder, **options)
    if done.notice:
        click.echo(done.notice)
    _show_findings(done.cases)
    _show_voices(done.voice_pairs)
    for decision, (planned, made) in _VERBS.items():
        if changes := [each for each in done.changes if each.decision == decision]:
            total = format_totals((each.reward_cents, each.submission) for each in changes)
            cost = f", for {total} before fees" if total else ""
            click.echo(f"{made if options['yes'] else planned}: {len(changes)}{cost}.")
            for each in changes:
                reward = format_totals([(each.reward_cents, each.submission)])
                click.echo(f"  {who(each.case)}  {reward}".rstrip())
    if not done.changes:
        click.echo("Nothing to approve or change." if done.cases else "No submissions yet.")
    elif not options["yes"]:
        click.echo("Nothing was changed. Add --yes to do it.")
    offer_erasure(folder, done.n_returned)


def _show_findings(cases: list["Case"]) -> None:
    from speechnorms.collector.paying.cases import FINDINGS

    for finding, (heading, advice) in FINDINGS.items():
        theirs = [case for case in cases if case.finding == finding]
        if theirs and finding in _ONLY_COUNTED:
            click.echo(f"{heading}: {len(theirs)}")
        elif theirs:
            click.echo(f"{heading}: {len(theirs)}" + (f". {advice}." if advice else ""))
            click.echo("\n".join(f"  {_facts(case)}" for case in theirs))


def _show_voices(pairs: list["Pair"]) -> None:
    if pairs:
        click.echo(f"Voices to listen to: {len(pairs)}. Answer each on its page of the dashboard.")
    for pair in pairs:
        doubt = f"may be the same person as {pair.earlier.speaker}"
        if pair.doubt == "other_voice":
            doubt = "may have a later visit by somebody else"
        page = f"/dashboard/visits/{pair.later.visit_id}"
        click.echo(f"  {pair.later.speaker} {doubt} (similarity {pair.similarity:.2f})  {page}")


def _facts(case: "Case") -> str:
    facts: list[object] = [who(case)]
    if visit := case.visit:
        facts += [
            "screened out" if visit.is_screened_out else f"tasks tried: {visit.n_tasks_tried}"
        ]
        facts += [visit.poor_tasks and f"poor: {' '.join(visit.poor_tasks)}"]
        facts += [visit.repeats_audio and "repeated audio", visit.withdrawn and "withdrawn"]
        facts += [visit.voice_answer and _ANSWERS[visit.voice_answer]]
    return ", ".join(str(fact) for fact in facts if fact)
