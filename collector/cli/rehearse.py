"""`speechnorms rehearse`"""

import json
from dataclasses import asdict
from pathlib import Path

import click

from speechnorms.collector.cli._shared import study_folder


@click.command("rehearse")
@study_folder
@click.option(
    "--url",
    default="http://127.0.0.1:8000",
    show_default=True,
    help="The address at which the study is being served.",
)
@click.option(
    "--speakers",
    type=click.IntRange(1, 100_000),
    default=1,
    show_default=True,
    metavar="N",
    help="How many speakers to simulate.",
)
@click.option(
    "--day",
    type=click.IntRange(0, 3650),
    default=0,
    metavar="N",
    help="Bring the same speakers back, as if N days had passed since their first visit.",
)
@click.option(
    "--fast",
    is_flag=True,
    help="Send sound as fast as the server takes it, and not at the pace of speech.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def command(folder: Path, url: str, speakers: int, day: int, fast: bool, as_json: bool) -> None:
    """Send simulated speakers through a running study.

    DIR is the study's folder. Up to 200 speakers take the study at once. `export` leaves their
    takes out unless you ask for them.
    """
    from speechnorms.analysis.progress import working

    with working("Starting"):
        from speechnorms.collector.rehearsal.client import Unreachable
        from speechnorms.collector.rehearsal.crowd import rehearse

    try:
        done = rehearse(folder, url, speakers=speakers, fast=fast, day=day)
    except Unreachable as error:
        raise Unreachable(f"{error} If it printed another link, give that as --url.") from None
    if as_json:
        click.echo(json.dumps(asdict(done)))
    else:
        click.echo(
            f"Simulated visits completed: {done.completed} of {done.speakers} "
            f"({done.waited_in_line} waited in line, {done.calls_retried} calls were retried)."
        )
        click.echo(
            f"Takes acknowledged: {done.takes_acknowledged} ({done.takes_refused} refused, "
            f"{done.takes_checked_later} left to check later)."
        )
        if done.takes_acknowledged:
            click.echo(
                f"Stop to verdict: median {done.verdict_p50_ms:.0f} ms, "
                f"95th percentile {done.verdict_p95_ms:.0f} ms."
            )
    if done.errors:
        lines = [f"{error} (visits: {count})" for error, count in done.errors.items()]
        raise click.ClickException("\n".join(lines))
