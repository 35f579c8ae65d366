"""Options that several commands share."""

import re
from collections.abc import Callable, Container
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from speechnorms.analysis.choices import DEFAULT_ENCODER, DEFAULT_SPEECH_MODEL
from speechnorms.analysis.files.s3 import SCHEME
from speechnorms.analysis.transcribe.transcript import DEFAULT_MODEL

if TYPE_CHECKING:
    import pandas as pd


class PathOrS3(click.Path):
    """An input that exists, or an S3 address, which stays text since a Path would drop a slash."""

    def __init__(self, *, dir_okay: bool = True) -> None:
        super().__init__(exists=True, dir_okay=dir_okay, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return (
            value if str(value).lower().startswith(SCHEME) else super().convert(value, param, ctx)
        )


def cache_beside(out: Path) -> Path:
    """Name the folder in which networks keep their work. It is no part of the results."""
    return out.resolve().parent / "speechnorms-cache"


def names(_ctx: click.Context, _param: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


table_output = click.option(
    "-o",
    "--output",
    "out",
    metavar="CSV",
    required=True,
    type=click.Path(path_type=Path),
    help="The CSV file to write.",
)
row_per_speaker = click.option(
    "--row-per-speaker",
    is_flag=True,
    help="Treat each row as a different person, so that the table needs no speaker column.",
)
roles = click.option(
    "--role",
    "roles",
    metavar="COLUMN=ROLE",
    multiple=True,
    help="Say what a column means, as in Alter=age. Repeat the option for each column.",
)
sexes = click.option(
    "--sexes",
    metavar="VALUE=SEX,...",
    callback=names,
    help="Say what the codes for sex mean, as in 1=female,2=male. Each may be female, male, "
    "other or unknown.",
)
controls = click.option(
    "--controls",
    metavar="COLUMN=VALUE",
    multiple=True,
    help="Say who the healthy speakers are, as in arm=A. Repeat the option for several values, "
    "or give `all` if everyone is healthy.",
)
norms_folder = click.option(
    "--norms",
    metavar="DIR_OR_TABLE",
    required=True,
    type=click.Path(exists=True, path_type=Path),
    help="The norms to use: a folder that `norms` wrote, or a table of limits.",
)
task = click.option(
    "--task", metavar="NAME", help="The name that the takes' task has in the norms."
)
channel = click.option(
    "--channel",
    metavar="N",
    help="The channel that holds the speaker: a number from 1, `left`, `right`, or `mix` for the"
    " average. A channel that a manifest names comes first. By default, the channel with "
    "the voice is found.",
)
jobs = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many processor cores to use. By default, all are used.",
)
network_encoder = click.option(
    "--encoder",
    metavar="NAME_OR_DIR",
    help="The pretrained model that turns a network's input into vectors, as a Hugging Face name"
    " or a folder. `prompt` takes one of the wav2vec 2.0, HuBERT or WavLM family, and "
    "`lstm` and `cnn` take a sentence model.  [default: "
    f"{DEFAULT_SPEECH_MODEL} for `prompt`, and that of `measure` for the others]",
)
cluster = click.option(
    "--cluster",
    metavar="ADDRESS",
    help="Work on the Dask cluster whose scheduler has this address, such as tcp://host:8786.",
)
model = click.option(
    "--model",
    metavar="NAME",
    help=f"The Whisper model that transcribes takes without a transcript, as a Hugging Face name "
    f"or a folder.  [default: {DEFAULT_MODEL}]",
)
encoder = click.option(
    "--encoder",
    metavar="NAME",
    default=DEFAULT_ENCODER,
    show_default=True,
    help="The speaker encoder, which turns a voice into a vector. It may be an x-vector model on"
    " Hugging Face or in a folder.",
)


def declarations(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that say what a table's columns and values mean."""
    return controls(roles(sexes(function)))


def stretch(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that choose a stretch of one recording."""
    start = click.option(
        "--start",
        "start_s",
        metavar="TIME",
        help="Where the task starts in the recording, in seconds or minutes, as in 65.5 or 1:05.5. "
        "By default, it starts with the file.",
    )
    end = click.option(
        "--end",
        "end_s",
        metavar="TIME",
        help="Where the task ends in the recording. By default, it ends with the file.",
    )
    return start(end(function))


def speaker_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that say who spoke each row."""
    column = click.option(
        "--speaker",
        metavar="COLUMN",
        help="The column that identifies people. By default, it is the column whose role is "
        "`speaker`.",
    )
    pattern = click.option(
        "--speaker-pattern",
        metavar="REGEX",
        help="A regular expression for the part of that column that identifies the speaker. If it "
        "has groups, the first one is used.",
    )
    return column(pattern(row_per_speaker(function)))


def folder_output(parameter: str, holds: str) -> Callable[[Callable[..., Any]], Any]:
    folder = click.Path(file_okay=False, path_type=Path)
    return click.option(
        "-o", "--output", parameter, metavar="DIR", required=True, type=folder, help=holds
    )


def with_flags(message: str, command: click.Command, commands: Container[str] = ()) -> str:
    """Turn each argument that a message names, as `by="sex"`, into its flag: `--by sex`.

    The names of `commands` stay as they are, since messages mention those too.
    """
    options = [each for each in command.params if isinstance(each, click.Option)]
    flags = {each.name: each.opts[-1] for each in options if str(each.name) not in commands}

    def as_flag(argument: re.Match[str]) -> str:
        name, text, number = argument.groups()
        value = number or text
        if name not in flags or value is None:
            return flags.get(name, argument[0])
        return f"{flags[name]} " + (value if re.fullmatch(r"[\w=.:/-]+", value) else f'"{value}"')

    return re.sub(r'`(\w+)(?:=True|="([^`]*)"|=(\d+))?`', as_flag, message)


def echo_failures(rows: "pd.DataFrame", column: str) -> None:
    """The first few rows that gave nothing, each with the reason in `column`."""
    for _, row in rows[:5].iterrows():
        name = row["path"] or f"{row['speaker']}, {row['task']}"
        if row["path"] and not {"start_s", "end_s", "textgrid"}.isdisjoint(rows):
            name += f", {row['task']}"  # One file may hold several tasks.
        click.echo(f"  {name}: {row[column].removeprefix('all: ')}", err=True)
    if len(rows) > 5:
        click.echo(f"  and {len(rows) - 5} more; see the column named {column}.", err=True)
