"""`speechnorms pretrain`"""

from pathlib import Path
from typing import Any

import click

from speechnorms.analysis.cli._options import (
    PathOrS3,
    cache_beside,
    folder_output,
    jobs,
    network_encoder,
    roles,
)
from speechnorms.analysis.detection.options import PRETRAINING


def _size(name: str, text: str) -> Any:
    return click.option(f"--{name}", default=PRETRAINING[name], show_default=True, help=text)


@click.command("pretrain")
@click.argument("corpora", metavar="CORPUS...", nargs=-1, required=True, type=PathOrS3())
@folder_output("out", "A folder for the unit model.")
@network_encoder
@_size("width", "The transformer's width, a multiple of 32.")
@_size("depth", "Its number of blocks.")
@_size("epochs", "Passes over the speech.")
@roles
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@jobs
def command(corpora: tuple[Path | str, ...], out: Path, **options: Any) -> None:
    """Train the prompt model's units on unlabelled speech."""
    from speechnorms.analysis.progress import working

    with working("Pretraining"):  # The imports take seconds.
        from speechnorms.analysis.detection import pretrain_units

        done = pretrain_units(list(corpora), out, cache=cache_beside(out), **options)
    if done.simulated:
        click.echo("Simulated data is among the speakers.")
    for line in done.lines:
        click.echo(line)
    click.echo(f"Wrote {out}. To classify other speakers, give it as --unit-model.")
