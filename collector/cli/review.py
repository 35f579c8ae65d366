"""`speechnorms review`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from speechnorms.collector.cli._options import study_folder, yes
from speechnorms.collector.cli._paying import by_currency, explaining_ctrl_c, ids_option

if TYPE_CHECKING:
    from speechnorms.collector.paying.reconcile import Case

_ONLY_COUNTED = ("ready", "working", "settled")


@click.command("review")
@study_folder
@ids_option("--approve", "Only these.")
@ids_option("--request-return", "Ask these to return it.")
@ids_option("--reject", "Never for poor audio.")
@click.option("--message", default="", help="For those rejected or asked to return.")
@yes
def command(folder: Path, **options: Any) -> None:
    """Set the platform's submissions beside the visits, and approve.

    With --yes, every finished visit with nothing doubtful in it is approved. IDS are submissions,
    participants or speakers, separated by commas. Nothing is rejected unless named.
    """
    from speechnorms.collector.paying import review
    from speechnorms.collector.paying.money import shown

    with explaining_ctrl_c(options["yes"]):
        done = review(folder, **options)
    _show_findings(done.cases)
    rewards = ((each.posting.reward_cents, each.posting.currency) for each in done.approved)
    for currency, cents in by_currency(rewards).items():
        verb = "Approved" if options["yes"] else "To approve"
        click.echo(f"{verb}: {len(cents)}, for {shown(sum(cents), currency)} before fees.")
    if done.asked_to_return:
        click.echo(f"Return requests: {len(done.asked_to_return)}.")
    if done.rejected:
        click.echo(f"Rejections: {len(done.rejected)}.")
    if not (done.approved or done.asked_to_return or done.rejected):
        click.echo("Nothing to approve." if done.cases else "No submissions yet.")
    elif not options["yes"]:
        click.echo("Nothing was changed. Add --yes to do it.")


def _show_findings(cases: list["Case"]) -> None:
    from speechnorms.collector.paying.reconcile import FINDINGS

    for finding, (heading, advice) in FINDINGS.items():
        theirs = [case for case in cases if case.finding == finding]
        if theirs and finding in _ONLY_COUNTED:
            click.echo(f"{heading}: {len(theirs)}")
        elif theirs:
            click.echo(f"{heading}: {len(theirs)}" + (f". {advice}." if advice else ""))
            click.echo("\n".join(f"  {_facts(case)}" for case in theirs))


def _facts(case: "Case") -> str:
    submission, visit = case.submission, case.visit
    facts: list[object] = [submission.id if submission else visit and visit.submission_id]
    if visit:
        facts += [visit.speaker, f"tasks tried: {visit.n_tasks_tried}"]
        facts += [visit.poor_tasks and f"poor: {' '.join(visit.poor_tasks)}"]
        facts += [visit.repeats_audio and "repeated audio"]
    facts.append(submission and submission.return_requested and "asked to return")
    return ", ".join(str(fact) for fact in facts if fact)
