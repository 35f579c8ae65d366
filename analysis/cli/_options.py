"""Options that several commands share."""

from pathlib import Path

import click


def names(_ctx: click.Context, _param: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


row_per_speaker = click.option(
    "--row-per-speaker", is_flag=True, help="Each row is another person: no speaker column needed."
)
norms_folder = click.option(
    "--norms",
    metavar="DIR",
    required=True,
    type=click.Path(exists=True, path_type=Path),
    help="A folder that `norms` wrote.",
)
task = click.option("--task", metavar="NAME", help="The norms' name for the takes' task.")
