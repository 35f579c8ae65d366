"""`speechnorms due`"""

from pathlib import Path

import click

from speechnorms.collector.cli._shared import own_device_option, study_folder


@click.command("due")
@study_folder
@click.option(
    "--url", required=True, help="The study's public address, such as https://speech.example.org."
)
@own_device_option
@click.option(
    "-o",
    "--output",
    "out",
    metavar="CSV",
    type=click.Path(path_type=Path),
    help="Write the list to this file instead of printing it.",
)
def command(folder: Path, url: str, own_device: bool, out: Path | None) -> None:
    """List who is due for a follow-up, with their personal links.

    DIR is the study's folder. Those who are overdue or will soon be due are listed too. Keep the
    list private.
    """
    from speechnorms.analysis.progress import working

    with working("Finding who is due"):
        from speechnorms.analysis import tables
        from speechnorms.analysis.tables.outputs import check_table_destination
        from speechnorms.collector.visiting.follow_ups import COLUMNS, WITHOUT_LINK, list_follow_ups

        if out:
            check_table_destination(out, what="follow-ups", columns=COLUMNS)
        found = list_follow_ups(folder, url, own_device=own_device)
    if out:
        tables.write_table(found, out)
        click.echo(f"Wrote {len(found)} speakers to {out}.")
    elif found.empty:
        click.echo("Nobody has a follow-up still to do.")
    else:
        for row in found[found["label"] != ""].itertuples(index=False):
            state = f"{row.state} for day {row.follow_up_day}, now on day {row.days_since_first}"
            click.echo(f"{row.label}  {row.speaker}  {state}  {row.link}".rstrip())
    for route, why in WITHOUT_LINK.items():
        if counts := found["state"][found["route"] == route].value_counts().to_dict():
            states = ", ".join(f"{n} {state}" for state, n in counts.items())
            click.echo(f"Without a link: {states}. {why}")
