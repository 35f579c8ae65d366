"""`speechnorms recruit`"""

from pathlib import Path
from typing import Any

import click

from speechnorms.collector.cli._shared import explaining_ctrl_c, study_folder

_ACTIONS = ["status", "pause", "resume", "stop", "places", "fill"]


@click.command("recruit")
@study_folder
@click.argument("action", type=click.Choice(_ACTIONS), default="status")
@click.argument("total", type=click.IntRange(1, 100_000), required=False)
@click.option(
    "--follow-ups",
    is_flag=True,
    help="Act on the follow-ups alone. `stop` ends follow-ups only with this option.",
)
@click.option(
    "--yes",
    is_flag=True,
    help="Add the places and pay for them. Without this option, only their price is shown.",
)
def command(folder: Path, action: Any, total: int | None, follow_ups: bool, yes: bool) -> None:
    """See, pause, resume or stop a launched study, or add places.

    DIR is the study's folder. The default action is `status`. `places TOTAL` raises the places to
    that total, and `fill` raises them to what the quotas still need. Both show the price, and need
    --yes. The other actions are done at once.
    """
    from speechnorms.collector.paying import set_places, steer
    from speechnorms.collector.paying.money import format_money

    if (action == "places") != (total is not None):
        raise click.UsageError("Give a total with `places`, and only with it.")
    adding = action in ("places", "fill")
    if adding and follow_ups:
        raise click.UsageError("A follow-up has one place for each invitee, and gets no more.")
    if adding:
        with explaining_ctrl_c(yes):
            rows = set_places(folder, total, yes=yes)
    else:
        rows = steer(folder, None if action == "status" else action, follow_ups=follow_ups)
    for row in rows:
        parts = [f"{row.state}, {row.places} places, {row.n_to_come} not yet filled"]
        if row.n_wanted is not None:
            parts.append(f"{row.n_usable} usable speakers of {row.n_wanted}")
        if row.is_out_of_screen_outs:
            parts.append("its screen-out places are used up: raise them on Prolific's site")
        if row.more_places:
            price, fees = (
                format_money(row.more_cents, row.currency),
                "with" if row.has_fees else "before",
            )
            parts.append(f"{row.more_places} more places for {price}, {fees} fees and tax")
        name = f"follow-up of day {row.follow_up_day}" if row.follow_up_day else row.quota
        click.echo(f"{row.remote_id} {name}".strip() + f": {'; '.join(parts)}")
    if adding and not any(row.more_places for row in rows):
        click.echo("No more places are needed.")
    elif adding:
        click.echo("The places were added." if yes else "Nothing was changed. Add --yes to do it.")
