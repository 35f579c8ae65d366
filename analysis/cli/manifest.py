"""`speechnorms manifest`"""

from pathlib import Path
from typing import Any

import click

from speechnorms.analysis.cli._options import channel, declarations, table_output, with_flags
from speechnorms.analysis.prompts import KINDS


def _kinds(
    _ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]
) -> str | dict[str, str]:
    if all("=" in each for each in given):
        return dict(each.rsplit("=", 1) for each in given)
    if len(given) > 1:
        raise click.BadParameter("give one KIND for all tasks, or TASK=KIND for each.")
    return given[0]


@click.command("manifest")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--speakers",
    metavar="SHEET",
    required=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A CSV file or workbook with one row for each speaker. Every column is copied to the "
    "manifest, so remove names first.",
)
@table_output
@click.option(
    "--id-column",
    metavar="NAME",
    default="speaker",
    show_default=True,
    help="The sheet's column that holds the speakers' IDs.",
)
@click.option(
    "--layout",
    metavar="PATTERN",
    help='How the paths end, without the suffix, as in "{speaker}/{task}_*". By default, the '
    "layout is found from the IDs.",
)
@click.option(
    "--task",
    metavar="NAME",
    help="The name of every recording's task, if the paths do not give it.",
)
@click.option(
    "--kind",
    metavar="[TASK=]KIND",
    multiple=True,
    callback=_kinds,
    help="The kind of the tasks that are not built in. If they differ, repeat the option, as in "
    f"--kind a=vowel --kind pataka=ddk. The kinds are {', '.join(KINDS)}.",
)
@click.option(
    "--from-textgrids",
    is_flag=True,
    help="Make a row for each task that is labelled in the TextGrid beside a recording.",
)
@click.option(
    "--tier",
    metavar="NAME",
    help="The tier that labels the tasks, if the TextGrids have several tiers.",
)
@channel
@click.option(
    "--ignore-zeros",
    is_flag=True,
    help="Ignore leading zeros, so that 007 in a path matches 7 in the sheet.",
)
@declarations
def command(folder: Path, speakers: Path, out: Path, **options: Any) -> None:
    """Match a folder of recordings to a sheet of speakers.

    FOLDER is searched with its subfolders. The output is a manifest: a table with one row for each
    recording, which the other commands read.
    """
    from speechnorms.analysis.manifest import make_manifest

    made = make_manifest(folder, speakers, out, **options)
    rows = made.rows
    click.echo(made.summary)
    for (task, kind), takes in rows.groupby(["task", "kind"]):
        click.echo(
            f"  {task} ({kind}): {len(takes)}, such as "
            f"{takes['path'].iloc[0]} for {takes['speaker'].iloc[0]}"
        )
    for problem in dict.fromkeys(made.left_out.values()):
        names = [name for name, each in made.left_out.items() if each == problem]
        click.echo(f"Left out {', '.join(names)}: {with_flags(problem, command)}.", err=True)
    if made.unrecorded:
        click.echo(f"Speakers without a recording: {', '.join(made.unrecorded)}.", err=True)
    for note in made.notes:
        click.echo(with_flags(note, command), err=True)
    for columns in (("sex", "gender"), ("age",)):
        if not any(name in rows for name in columns):
            click.echo(
                f"No column is named {columns[0]}, so norms will not be split by it. "
                f"If one holds it, add --role COLUMN={columns[0]}."
            )
    click.echo(f"Wrote {out}")
