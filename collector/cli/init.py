"""`speechnorms init`"""

from pathlib import Path

import click

from speechnorms.collector.cli._shared import study_folder
from speechnorms.hit_templates import TEMPLATES


@click.command("init")
@study_folder
@click.option(
    "--template",
    type=click.Choice(TEMPLATES, case_sensitive=False),
    default="clac",
    show_default=True,
    help="The tasks to start from. `clac` is the battery of the CLAC corpus, and `quick` is four"
    " of its tasks. `voice` is a voice clinic's battery. `cognition` tests language and "
    "memory.",
)
def command(folder: Path, template: str) -> None:
    """Make a study folder.

    DIR is the folder to make. It gets study.toml and consent.md, for you to edit.
    """
    from speechnorms.collector.study import create_study

    study = create_study(folder, template=template)
    click.echo(f"Made a study of {len(study.settings.tasks)} tasks in {folder}.")
    named = f'"{folder}"' if " " in str(folder) else folder
    click.echo(f"Edit study.toml and consent.md there, then run: speechnorms serve {named}")
