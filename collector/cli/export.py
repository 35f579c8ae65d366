"""`speechnorms export`"""

from pathlib import Path
from typing import Literal

import click

from speechnorms.collector.cli._options import study_folder


@click.command("export")
@study_folder
@click.option(
    "-o",
    "--output",
    "corpus",
    metavar="CORPUS",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the audio and manifest.csv.",
)
@click.option("--all-takes", is_flag=True, help="Refused takes, duplicates and retakes too.")
@click.option("--include-rehearsal", is_flag=True, help="Simulated speakers too, marked as such.")
@click.option(
    "--layout",
    type=click.Choice(["tasks", "bids"], case_sensitive=False),
    default="tasks",
    help="A folder for each task (the default), or for each speaker in the style of BIDS.",
)
def command(
    folder: Path,
    corpus: Path,
    all_takes: bool,
    include_rehearsal: bool,
    layout: Literal["tasks", "bids"],
) -> None:
    """Write a study's takes as a corpus.

    It holds each speaker's first accepted take of each task. The study may be running.
    """
    from speechnorms.collector.export import export_corpus

    done = export_corpus(
        folder, corpus, all_takes=all_takes, include_rehearsal=include_rehearsal, layout=layout
    )
    click.echo(f"Wrote {done.manifest}. Speakers: {done.n_speakers}. Takes: {done.n_takes}.")
    notes = {
        "Simulated speakers left out (see --include-rehearsal)": done.n_simulated_left_out,
        "Tasks tried without a take fit to use (see --all-takes)": done.n_tasks_without_take,
        'Takes whose words the recogniser could not check (reason "unchecked")': done.n_unchecked,
    }
    for note, count in notes.items():
        if count:
            click.echo(f"{note}: {count}.")
    if done.edited_tasks:
        names = ", ".join(done.edited_tasks)
        click.echo(f"Tasks edited in mid-study have a name for each version: {names}.")
    if done.problems:
        raise click.ClickException("\n".join(["Some takes were left out.", *done.problems]))
