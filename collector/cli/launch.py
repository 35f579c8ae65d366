"""`speechnorms launch`"""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from speechnorms.analysis.cli._options import with_flags
from speechnorms.collector.cli._shared import explaining_ctrl_c, study_folder, yes

if TYPE_CHECKING:
    from speechnorms.collector.paying.launching import Launch


@click.command("launch")
@study_folder
@click.option(
    "--on",
    required=True,
    type=click.Choice(["prolific", "mturk"], case_sensitive=False),
    help="The platform to recruit on.",
)
@click.option(
    "--places",
    type=click.IntRange(1, 100_000),
    metavar="N",
    help="How many participants to pay for, over all quotas. Leave it out with --follow-ups.",
)
@click.option(
    "--url", required=True, help="The public HTTPS address at which the study is being served."
)
@click.option(
    "--again",
    is_flag=True,
    help="Start a further wave once the last has ended. Earlier participants are kept out of it.",
)
@click.option(
    "--follow-ups",
    is_flag=True,
    help="Invite the earlier participants who have become due for a follow-up.",
)
@yes
def command(folder: Path, on: str, **options: Any) -> None:
    """Show a paid study and its price, and with --yes publish it.

    DIR is the study's folder. For Prolific, set PROLIFIC_API_TOKEN first. It is safe to run the
    command again: nothing is published twice.
    """
    from speechnorms.analysis.progress import working

    with explaining_ctrl_c(options["yes"]), working("Starting"):  # The imports take a second.
        from speechnorms.collector.paying import launch

        done = launch(folder, on, **options)
    if done.notice:
        click.echo(done.notice)
    if not done.offers and options["follow_ups"]:
        click.echo("Nobody is newly due. Nothing was changed.")
        return
    if not done.offers:
        click.echo(f"Already launched, as {', '.join(done.published)}. Nothing was changed.")
        click.echo("`speechnorms recruit` adds places; --again starts another wave.")
        return
    _show(done)
    for problem in done.problems:
        click.echo(f"Cannot launch: {with_flags(problem, command)}")
    if not options["yes"]:
        click.echo("Nothing was changed." + ("" if done.problems else " Add --yes to publish."))
    elif done.problems:
        raise click.ClickException("Nothing was published.")
    else:
        click.echo(f"Published as {', '.join(done.published)}.")


def _show(done: "Launch") -> None:
    from speechnorms.collector.paying.money import format_money

    first, quote = done.offers[0], done.quote
    currency = quote.currency if quote else ""
    terms = {}
    # The quotas of a wave share their terms, but each follow-up has its own.
    for offer in done.offers:
        reward = format_money(offer.reward_cents, currency)
        hourly = format_money(offer.reward_cents * 60 / offer.minutes, currency)
        alike = [each for each in done.offers if each.follow_up_day == offer.follow_up_day]
        terms[offer.follow_up_day] = {
            "Study": offer.title,
            "Description": offer.description,
            "Address": offer.url,
            "Places": ", ".join(
                f"{each.places} {each.quota.name if each.quota else ''}".strip() for each in alike
            ),
            "Invited": ", ".join(name for each in alike for name in each.allowlist),
            "Reward": f"{reward} for {offer.minutes} min: {hourly} an hour",
        }
    balance = (
        quote and quote.balance_cents is not None and format_money(quote.balance_cents, currency)
    )
    fees = "with" if quote and quote.has_fees else "before"
    price = (
        f"{format_money(quote.total_cents, currency)}, {fees} fees and tax" if quote else "unknown"
    )
    lines = {
        "Filters": "; ".join(f"{name} {values}" for name, values in first.filters.items()),
        "Not from": ", ".join(first.excluded_studies),
        "Screen-out": _screen_outs(done, currency),
        "Price": price,
        "Fees": quote and not quote.has_fees and "not stated by the platform for this workspace",
        "Currency": quote and not currency and "not stated by the platform",
        "Balance": quote and (balance or "not stated by the platform, so not checked"),
    }
    for name, text in chain(*(each.items() for each in terms.values()), lines.items()):
        if text:
            click.echo(f"{name + ':':<13}{text}")


def _screen_outs(done: "Launch", currency: str) -> str:
    from speechnorms.collector.paying.money import format_money

    terms = [offer.screen_out for offer in done.offers if offer.screen_out]
    if not (terms and terms[0].reward_cents):
        return ""
    reward = format_money(terms[0].reward_cents, currency)
    if places := sum(each.places for each in terms):
        return f"{reward} each for up to {places} people, in the price. Prolific pays it unreviewed"
    return f"{reward} each, as a bonus from `pay`. It is not in the price, and has no limit"
