"""`speechnorms pay`"""

from pathlib import Path
from typing import Any

import click

from speechnorms.analysis.cli._options import names
from speechnorms.collector.cli._options import study_folder, yes

_LISTED = 50


@click.command("pay")
@study_folder
@click.option("--bonus", metavar="AMOUNT", help="Dollars or pounds for everyone approved: 0.50.")
@click.option("--to", metavar="IDS", default="", callback=names, help="Only for these.")
@click.option("--label", default="bonus", show_default=True, help="Nobody gets a label twice.")
@click.option("--top-up", is_flag=True, help="Make up the platform's least hourly pay.")
@click.option("--resend", is_flag=True, help="Also those lost for over an hour. Check first.")
@click.option("--even-if-paid", is_flag=True, help="Also those with bonuses that a restore forgot.")
@yes
def command(folder: Path, bonus: str | None, **options: Any) -> None:
    """Pay bonuses, each at most once.

    By default these are for the work of people who returned the study or timed out.
    """
    from speechnorms.collector.paying.ledger import pay
    from speechnorms.collector.paying.money import cents_of, shown

    done = pay(folder, bonus_cents=None if bonus is None else cents_of(bonus), **options)
    for due in done.due[:_LISTED]:
        amount = shown(due.amount_cents, due.submission.posting.currency)
        click.echo(f"  {due.submission.id}  {due.label}  {amount}")
    if len(done.due) > _LISTED:
        click.echo(f"  and {len(done.due) - _LISTED} more")
    for currency in {due.submission.posting.currency for due in done.due}:
        amounts = [d.amount_cents for d in done.due if d.submission.posting.currency == currency]
        verb = "Paid" if options["yes"] else "To pay"
        click.echo(f"{verb}: {len(amounts)}, {shown(sum(amounts), currency)} in all before fees.")
    if done.n_paid_before:
        click.echo(f"Sent earlier under this label: {done.n_paid_before}.")
    if not done.due:
        click.echo("Nothing is due.")
    elif not options["yes"]:
        click.echo("Nothing was paid. Add --yes to pay.")
    if done.held_back:
        click.echo(
            "Held back for repeated audio, until you approve them on the dashboard: "
            f"{', '.join(submission.id for submission in done.held_back)}."
        )
    for submission, cents in done.unrecorded.items():
        had = ", ".join(shown(each, submission.posting.currency) for each in cents)
        click.echo(f"  {submission.id}  skipped, having had {had}")
    if done.unrecorded:
        click.echo(
            "The platform shows those bonuses, but the restored ledger does not. If more is owed, "
            "pay it with --bonus, --to and --even-if-paid."
        )
    if done.unsure:
        click.echo(
            f"Sent earlier, but not shown by the platform: "
            f"{', '.join(payment.submission_id for payment in done.unsure)}. Run this again later. "
            "If they are still missing there after an hour, add --resend --yes."
        )
