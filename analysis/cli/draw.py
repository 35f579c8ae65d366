"""`speechnorms draw`."""

from pathlib import Path

import click

from speechnorms.analysis.cli._options import PathOrS3, channel, stretch
from speechnorms.analysis.prompts import KINDS


@click.command("draw")
@click.argument("audio", type=PathOrS3(dir_okay=False))
@click.option(
    "-o",
    "--output",
    "out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The picture to write, as a .png, .pdf or .svg file.",
)
@click.option(
    "--kind",
    required=True,
    type=click.Choice(KINDS, case_sensitive=False),
    help="The kind of task, which decides what is looked for.",
)
@channel
@stretch
def command(audio: Path | str, out: Path, kind: str, **part: str | None) -> None:
    """Draw one take: waveform, segments, syllables and pitch.

    AUDIO is one recording, on a disk or at s3://bucket/key. A repetition task also gets its
    self-distance matrix and diagonal profile.
    """
    from speechnorms.analysis.reports.take import draw_take

    draw_take(audio, out, kind, **part)
    click.echo(f"Wrote {out}.")
