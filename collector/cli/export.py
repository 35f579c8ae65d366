"""`speechnorms export`"""

from pathlib import Path
from typing import Literal

import click

from speechnorms.collector.cli._shared import offer_erasure, study_folder


@click.command("export")
@study_folder
@click.option(
    "-o",
    "--output",
    "corpus",
    metavar="CORPUS",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write the audio and manifest.csv to. An earlier export there is brought "
    "up to date.",
)
@click.option(
    "--all-takes",
    is_flag=True,
    help="Also export takes that were refused, replaced or shared with another speaker, and "
    "those of held and rejected visits.",
)
@click.option(
    "--include-returned",
    is_flag=True,
    help="Also export speakers who returned the study. Returning is a way to withdraw, so use "
    "this only if they have agreed.",
)
@click.option(
    "--include-rehearsal",
    is_flag=True,
    help="Also export simulated speakers, who are marked as such.",
)
@click.option(
    "--layout",
    type=click.Choice(["tasks", "bids"], case_sensitive=False),
    default="tasks",
    help="`tasks` makes a folder for each task. `bids` makes one for each speaker, in the style "
    "of the Brain Imaging Data Structure.  [default: tasks]",
)
def command(
    folder: Path,
    corpus: Path,
    all_takes: bool,
    include_returned: bool,
    include_rehearsal: bool,
    layout: Literal["tasks", "bids"],
) -> None:
    """Write a study's takes as a corpus.

    DIR is the study's folder. The study may be running. The corpus holds each visit's take of each
    task, item and trial.
    """
    from speechnorms.analysis.jobs.cache import EXPORTED
    from speechnorms.collector.export import export_corpus
    from speechnorms.collector.review.selection import REASONS

    done = export_corpus(
        folder,
        corpus,
        all_takes=all_takes,
        include_rehearsal=include_rehearsal,
        include_returned=include_returned,
        layout=layout,
    )
    click.echo(f"Wrote {done.manifest}. Speakers: {done.n_speakers}. Takes: {done.n_takes}.")
    if (cache := done.manifest.with_name(EXPORTED)).is_file():
        click.echo(f"{cache} holds the server's measures and transcripts, which `measure` reuses.")
    notes = {
        "Simulated speakers left out (see --include-rehearsal)": done.n_simulated_left_out,
        "Tasks tried without a take fit to use (see --all-takes)": done.n_tasks_without_take,
        'Takes whose words the recogniser could not check (reason "unchecked")': done.n_unchecked,
        "Takes left out for shared audio (see the dashboard's Review)": done.n_takes_in_doubt,
    } | {
        f"Visits left out because {REASONS[decision].text}": n_visits
        for decision, n_visits in done.n_visits_left_out.items()
    }
    for note, count in notes.items():
        if count:
            click.echo(f"{note}: {count}.")
    if done.edited_tasks:
        names = ", ".join(done.edited_tasks)
        click.echo(f"Tasks edited in mid-study have a name for each version: {names}.")
    offer_erasure(folder, done.n_returned)
    for warning in done.warnings:
        click.echo(f"Warning: {warning}", err=True)
    if done.problems:
        raise click.ClickException("\n".join(["Some takes were left out.", *done.problems]))
