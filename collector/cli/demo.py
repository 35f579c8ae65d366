"""`speechnorms demo`"""

from pathlib import Path

import click

from speechnorms.collector.cli._shared import announce_and_wait, port_option


@click.command("demo")
@click.argument(
    "folder", metavar="[DIR]", default="demo", type=click.Path(file_okay=False, path_type=Path)
)
@click.option(
    "--speakers",
    type=click.IntRange(min=1),
    default=80,
    show_default=True,
    metavar="N",
    help="How many speakers to simulate. Limits need at least 39 of each sex.",
)
@port_option
def command(folder: Path, speakers: int, port: int) -> None:
    """Run the whole path on simulated speakers, then keep serving.

    Everything is written in the folder DIR, which is ./demo by default.
    """
    from speechnorms.analysis.progress import working

    with working("Starting"):
        from speechnorms.collector.demo import PATIENT, demo
        from speechnorms.collector.serving.logs import log_to_terminal

    log_to_terminal()
    with demo(folder, speakers=speakers, port=port, tell=click.echo) as (server, report):
        click.echo(f"\nNorms report:   {report.absolute().as_uri()}")
        click.echo(f"Patient:        {(folder / PATIENT / report.name).absolute().as_uri()}")
        click.echo("The dashboard shows both, under Norms and Patients.")
        click.echo("Now take the study with your own voice.")
        announce_and_wait(server)
