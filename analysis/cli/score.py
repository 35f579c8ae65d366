"""`speechnorms score`"""

from pathlib import Path
from typing import Any

import click

from speechnorms.analysis.choices import FIGURE_FORMATS
from speechnorms.analysis.cli._options import (
    PathOrS3,
    channel,
    declarations,
    names,
    norms_folder,
    row_per_speaker,
    stretch,
    task,
)


@click.command("score")
@click.argument("takes", metavar="TABLE_OR_AUDIO", type=PathOrS3())
@norms_folder
@click.option(
    "-o",
    "--output",
    "out",
    metavar="OUT",
    required=True,
    type=click.Path(path_type=Path),
    help="A folder, or NAME.csv to have NAME.html beside it.",
)
@click.option("--speaker", metavar="ID", help="Score only this speaker, or name a recording's.")
@task
@click.option("--sex", help="The speaker's sex, as one recording needs. Set on every take.")
@click.option(
    "--age", metavar="YEARS", type=click.FloatRange(0, 125), help="The speaker's age, likewise."
)
@click.option(
    "--covariate",
    "covariates",
    metavar="COLUMN=NUMBER",
    multiple=True,
    callback=lambda _ctx, _param, given: dict(each.partition("=")[::2] for each in given),
    help="Likewise, for each column that the norms adjust for.",
)
@click.option(
    "--by",
    metavar="COLUMNS",
    callback=names,
    help='Partition by these, or "" for none.  [default: as recommended for each feature]',
)
@click.option("--compare", metavar="COLUMN", help="Also write tables and figures by these groups.")
@click.option(
    "--figures",
    type=click.Choice(FIGURE_FORMATS, case_sensitive=False),
    help="The format of the figures of --compare.  [default: svg]",
)
@click.option(
    "--local-controls",
    metavar="TABLE",
    type=PathOrS3(),
    help="Other healthy speakers of the same site, to normalise by within each partition.",
)
@click.option(
    "--same-microphone",
    is_flag=True,
    help="The takes used the reference's microphone, so judge the features that follow it too.",
)
@channel
@stretch
@declarations
@row_per_speaker
def command(takes: Path | str, norms: Path, out: Path, figures: str | None, **options: Any) -> None:
    """Score new speakers against norms.

    TABLE_OR_AUDIO is a feature table, a corpus or one recording.
    """
    from speechnorms.analysis.progress import working

    if figures and options["compare"] is None:
        raise click.UsageError("--figures is for the figures of --compare. Give both.")
    with working("Comparing with the norms"):  # the imports and several quick steps add up
        from speechnorms.analysis.files.locations import locate
        from speechnorms.analysis.norms import score, write_scores
        from speechnorms.analysis.norms.scoring.group_files import comparison_paths
        from speechnorms.analysis.norms.scoring.report import checked_paths
        from speechnorms.analysis.tables.outputs import check_files

        paths = checked_paths(out, locate(takes))
        if options["compare"] is not None:
            check_files([*paths, *comparison_paths(paths)], "score", locate(takes))
        scores = score(takes, norms, **options)
        paths = write_scores(scores, out, figures=figures or "svg")
    if scores.provenance.simulated:
        click.echo("Simulated data is among the norms or the takes.")
    by_group = scores.comparison.summary if scores.comparison else []
    for line in [scores.summary, *scores.remarks, *by_group]:
        click.echo(line)
    click.echo(f"Wrote {', '.join(map(str, paths))}")
