"""`speechnorms withdraw`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from speechnorms.collector.cli._shared import study_folder, yes

if TYPE_CHECKING:
    from speechnorms.collector.withdrawal import SpeakerData

_MINUTE = "%Y-%m-%d %H:%M UTC"


@click.command("withdraw")
@study_folder
@click.argument("who", required=False)
@click.option(
    "--list",
    "listing",
    is_flag=True,
    help="List the speakers who have withdrawn, and the exports that they were in.",
)
@click.option(
    "--returned",
    is_flag=True,
    help="Erase everyone who returned the study on Prolific. Leave out WHO.",
)
@yes
def command(folder: Path, who: str | None, listing: bool, returned: bool, yes: bool) -> None:
    """Erase a speaker's audio, transcripts and answers, for good.

    DIR is the study's folder. The study may be running. WHO is a pseudonym, a participant or
    submission ID, an invitation's label or a completion code.
    """
    from speechnorms.collector.withdrawal import withdraw, withdraw_returned, withdrawals

    if listing + returned + bool(who) != 1:
        raise click.UsageError("Give either WHO, --returned or --list.")
    if returned:
        found = withdraw_returned(folder, yes=yes)
    else:
        found = withdraw(folder, who, yes=yes) if who else withdrawals(folder)
    for each in found:
        if each.withdrawn_at:
            route = "by their link" if each.by == "link" else "through the researcher"
            state = "Erased." if each.is_erased or (who and yes) else "The erasure is unfinished."
            click.echo(f"{each.speaker} withdrew {route}, {each.withdrawn_at:{_MINUTE}}. {state}")
        else:
            click.echo(
                f"{'Erased' if yes else 'Would erase'} {each.speaker}: audio, transcripts, answers "
                f"and browser details. Visits: {each.n_visits}. Takes: {each.n_takes}."
            )
        _show_exports(each)
        if each.other_accounts:
            click.echo(
                f"  You judged them the same person as {', '.join(each.other_accounts)}. That "
                "link is erased too. Another account is erased only if you name it."
            )
    if not found:
        click.echo("Nobody is left to erase." if returned else "Nobody has withdrawn.")
    if any(each.exports for each in found):
        click.echo(
            "Exporting to a folder again removes a withdrawn speaker from it. Downloads, copies "
            "and tables made from these exports are yours to delete or make anew."
        )
    if not (listing or yes) and not all(each.is_erased for each in found):
        click.echo("Nothing was changed. Add --yes to erase; it cannot be undone.")


def _show_exports(data: "SpeakerData") -> None:
    for export in data.exports:
        since = f", replaced {export.replaced_at:{_MINUTE}}" if export.replaced_at else ""
        click.echo(f"  Exported {export.made_at:{_MINUTE}}{since}: {export.place}")
    if not data.exports:
        click.echo("  No export held them.")
