"""`speechnorms measure`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from speechnorms.analysis.cli._options import PathOrS3, names, table_output
from speechnorms.analysis.features.catalogue import CATALOGUE, GROUPS

if TYPE_CHECKING:
    from speechnorms.analysis.segments import Preset


@click.command("measure")
@click.argument("corpus", type=PathOrS3())
@table_output
@click.option(
    "--groups",
    callback=names,
    metavar="A,B",
    help=f"Any of {', '.join(GROUPS)}. By default, all that suit each task's kind.",
)
@click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="Processes. By default, one a core."
)
@click.option(
    "--cluster", metavar="ADDRESS", help="A Dask scheduler to measure on, such as tcp://host:8786."
)
@click.option(
    "--segmenter",
    type=click.Choice(["adaptive", "clac"]),
    default="adaptive",
    show_default=True,
    help="How pauses are found. clac is CLAC's fixed 65 dB, which depends on the microphone.",
)
def command(
    corpus: Path | str,
    out: Path,
    groups: list[str] | None,
    jobs: int | None,
    cluster: str | None,
    segmenter: "Preset",
) -> None:
    """Measure the features of every recording in CORPUS.

    CORPUS is a manifest, a folder with manifest.csv, or the CLAC release, on a disk or at
    s3://bucket/prefix. A run that is stopped resumes, and a grown corpus costs only its new takes.
    """
    from speechnorms.analysis.features import measure_corpus

    table = measure_corpus(
        corpus, out, groups=groups, jobs=jobs, cluster=cluster, segmenter=segmenter, progress=True
    )
    empty = table[table.filter(items=list(CATALOGUE)).isna().all(axis=1)]
    click.echo(f"Measured {len(table) - len(empty)} of {len(table)} recordings into {out}.")
    if n_reused := table.attrs["n_reused"]:
        click.echo(f"{n_reused} of them were saved from an earlier run.")
    for path, reason in zip(empty["path"][:5], empty["missing"][:5], strict=True):
        click.echo(f"  {path}: {reason.removeprefix('all: ')}", err=True)
    if len(empty) > 5:
        click.echo(f"  and {len(empty) - 5} more; see the column named missing.", err=True)
