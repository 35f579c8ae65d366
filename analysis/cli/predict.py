"""`speechnorms predict`"""

from pathlib import Path
from typing import Any

import click

from speechnorms.analysis.cli._options import (
    PathOrS3,
    cache_beside,
    network_encoder,
    roles,
    speaker_options,
    table_output,
)

_EXISTING = click.Path(exists=True, path_type=Path)


@click.command("predict")
@click.argument("table", metavar="TABLE_OR_CORPUS", type=PathOrS3())
@click.option(
    "--model",
    metavar="DIR",
    required=True,
    type=_EXISTING,
    help="The model to apply: a folder that `classify` wrote.",
)
@table_output
@click.option(
    "--norms",
    metavar="DIR",
    type=_EXISTING,
    help="The norms that the model was fitted with, if it was fitted with any.",
)
@roles
@speaker_options
@click.option(
    "--disease",
    metavar="NAME",
    help="The disease to test for, if the model was trained on several corpora.",
)
@network_encoder
def command(table: Path | str, model: Path, out: Path, **options: Any) -> None:
    """Apply a model that classify saved to new speakers.

    TABLE_OR_CORPUS is a feature table, or a corpus if the model was trained on one.
    """
    from speechnorms.analysis.progress import working

    with working("Predicting"):  # The imports take seconds.
        from speechnorms.analysis.detection import predict
        from speechnorms.analysis.tables.outputs import check_outputs, write_together

        check_outputs(out, "predict")
        applied = predict(table, model, cache=cache_beside(out), **options)
        write_together({out: applied.predictions}, applied.provenance, applied.source)
    if applied.provenance.simulated:
        click.echo("Simulated data is behind the model or among the speakers.")
    for note in applied.notes:
        click.echo(note)
    click.echo(f"Wrote {out}. These are research results, and no diagnosis.")
