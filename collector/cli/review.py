"""`speechnorms review`"""

from pathlib import Path
from typing import Any

import click

from speechnorms.analysis.cli._options import names
from speechnorms.collector.cli._options import study_folder, yes

_ONLY_COUNTED = ("ready", "working", "settled")


@click.command("review")
@study_folder
@click.option("--approve", metavar="IDS", default="", callback=names, help="Only these.")
@click.option(
    "--request-return", metavar="IDS", default="", callback=names, help="Ask these to return it."
)
@click.option("--reject", metavar="IDS", default="", callback=names, help="Never for poor audio.")
@click.option("--message", default="", help="For those rejected or asked to return.")
@yes
def command(folder: Path, **options: Any) -> None:
    """Set the platform's submissions beside the visits, and approve.

    With --yes, every finished visit with nothing doubtful in it is approved. IDS are submissions,
    participants or speakers, separated by commas. Nothing is rejected unless named.
    """
    from speechnorms.collector.paying.money import shown
    from speechnorms.collector.paying.reconcile import FINDINGS
    from speechnorms.collector.paying.review import review

    done = review(folder, **options)
    for finding, (heading, advice) in FINDINGS.items():
        cases = [case for case in done.cases if case.finding == finding]
        listed = finding not in _ONLY_COUNTED
        if cases:
            click.echo(f"{heading}: {len(cases)}" + (f". {advice}." if listed and advice else ""))
        for case in cases if listed else ():
            submission, visit = case.submission, case.visit
            facts: list[object] = [submission.id if submission else visit and visit.submission_id]
            if visit:
                facts += [visit.speaker, f"tasks tried: {visit.n_tasks_tried}"]
                facts += [visit.poor_tasks and f"poor: {' '.join(visit.poor_tasks)}"]
                facts += [visit.repeats_audio and "repeated audio"]
            facts.append(submission and submission.return_requested and "asked to return")
            click.echo("  " + ", ".join(str(fact) for fact in facts if fact))
    for currency in {each.posting.currency for each in done.approved}:
        rewards = [s.posting.reward_cents for s in done.approved if s.posting.currency == currency]
        verb = "Approved" if options["yes"] else "To approve"
        click.echo(f"{verb}: {len(rewards)}, for {shown(sum(rewards), currency)} before fees.")
    for what, some in {
        "Return requests": done.asked_to_return,
        "Rejections": done.rejected,
    }.items():
        if some:
            click.echo(f"{what}: {len(some)}.")
    if not options["yes"] and (done.approved or done.asked_to_return or done.rejected):
        click.echo("Nothing was changed. Add --yes to do it.")
