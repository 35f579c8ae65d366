"""`speechnorms pay`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from speechnorms.collector.cli._shared import explaining_ctrl_c, ids_option, study_folder, who, yes

if TYPE_CHECKING:
    from speechnorms.collector.paying.bonuses import Payout


@click.command("pay")
@study_folder
@click.option(
    "--bonus",
    "bonus_cents",
    metavar="AMOUNT",
    help="Pay this amount, in dollars or pounds as in 0.50, to everyone who is approved.",
)
@ids_option(
    "--to",
    "Pay the --bonus only to these submissions, participants or speakers, separated by commas.",
)
@click.option(
    "--label",
    default="bonus",
    show_default=True,
    help="A name for the --bonus. Nobody is paid twice under the same name.",
)
@click.option(
    "--top-up",
    is_flag=True,
    help="Raise the pay of everyone who is approved to the platform's minimum hourly rate, at "
    "the median time taken.",
)
@click.option(
    "--resend",
    is_flag=True,
    help="Also send the bonuses that the platform still does not show after an hour. Check on "
    "the platform first that they were not paid.",
)
@click.option(
    "--even-if-paid",
    is_flag=True,
    help="In a restored study, also pay people who have a bonus that the study has no record of."
    " By default they are skipped.",
)
@yes
def command(folder: Path, bonus_cents: str | None, **options: Any) -> None:
    """Pay bonuses, each at most once.

    DIR is the study's folder. By default, the bonuses pay for the work of people who returned the
    study or timed out.
    """
    from speechnorms.collector.paying import pay
    from speechnorms.collector.paying.money import format_totals, parse_cents

    with explaining_ctrl_c(options["yes"]):
        cents = None if bonus_cents is None else parse_cents(bonus_cents)
        done = pay(folder, bonus_cents=cents, **options)
    for due in done.due:
        amount = format_totals([(due.amount_cents, due.submission)])
        click.echo(f"  {who(done.case_of[due.submission])}  {due.label}  {amount}")
    if total := format_totals((due.amount_cents, due.submission) for due in done.due):
        verb = "Paid" if options["yes"] else "To pay"
        click.echo(f"{verb}: {len(done.due)}, {total} in all before fees.")
    if done.n_paid_before:
        advice = " A further bonus needs another --label." if cents and not done.due else ""
        click.echo(f"Paid this already: {done.n_paid_before}.{advice}")
    if not done.due:
        click.echo("Nothing is sent now." if done.unsure or done.held_back else "Nothing is due.")
    elif not options["yes"]:
        click.echo("Nothing was paid. Add --yes to pay.")
    _show_unpaid(done)


def _show_unpaid(done: "Payout") -> None:
    from speechnorms.collector.paying.ledger import IN_DOUBT_ADVICE
    from speechnorms.collector.paying.money import format_money

    if done.held_back:
        click.echo(
            "Not paid until you approve them, being held or sharing audio: "
            f"{', '.join(submission.id for submission in done.held_back)}."
        )
    for submission, cents in done.unrecorded.items():
        had = ", ".join(format_money(each, submission.posting.currency) for each in cents)
        click.echo(f"  {submission.id}  skipped, having had {had}")
    if done.unrecorded:
        click.echo(
            "The platform shows those bonuses, but the restored ledger does not. If more is owed, "
            "pay it with --bonus, --to and --even-if-paid."
        )
    if done.unsure:
        named = ", ".join(payment.submission_id for payment in done.unsure)
        click.echo(f"Sent earlier, but not shown by the platform: {named}. {IN_DOUBT_ADVICE}")
