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
@folder_output("out", "The folder to write the unit model to.")
@network_encoder
@_size("width", "The width of the transformer. It must be a multiple of 32.")
@_size("depth", "The number of blocks in the transformer.")
@_size("epochs", "The number of passes over the speech.")
@roles
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    show_default=True,
    metavar="N",
    help="The random seed of the training.",
)
@jobs
def command(corpora: tuple[Path | str, ...], out: Path, **options: Any) -> None:
    """Train the prompt model's units on unlabelled speech.

    Each CORPUS is a manifest, or a folder with manifest.csv, on a disk or at s3://bucket/prefix.
    Give the output to `classify` as --unit-model.
    """
    from speechnorms.analysis.progress import working

    with working("Pretraining"):  # The imports take seconds.
        from speechnorms.analysis.detection import pretrain_units

        done = pretrain_units(list(corpora), out, cache=cache_beside(out), **options)
    if done.simulated:
        click.echo("Simulated data is among the speakers.")
    for line in done.lines:
        click.echo(line)
    click.echo(f"Wrote {out}. To classify other speakers, give it as --unit-model.")
