"""`speechnorms classify`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from speechnorms.analysis.cli._options import (
    PathOrS3,
    cache_beside,
    declarations,
    folder_output,
    jobs,
    names,
    network_encoder,
    speaker_options,
)
from speechnorms.analysis.detection.options import CHOICES, DetectionOptions


def _columns(flag: str, text: str) -> Any:
    return click.option(flag, metavar="A,B", callback=names, help=text)


def _choice(name: str, text: str) -> Any:
    kind, default = click.Choice(CHOICES[name]), getattr(DetectionOptions, name)
    return click.option(f"--{name}", type=kind, default=default, show_default=True, help=text)


@click.command("classify")
@click.argument("tables", metavar="TABLE_OR_CORPUS...", nargs=-1, required=True, type=PathOrS3())
@click.option("--target", metavar="COLUMN", required=True, help="Groups, or a clinical score.")
@folder_output("out", "A folder for the results.")
@_columns("--features", "Columns, or groups such as voice.  [default: all measures of speech]")
@_columns("--exclude", "Columns to leave out.")
@click.option("--negative", metavar="GROUP", help="[default: control or healthy; 0, no or false]")
@declarations
@speaker_options
@_choice("model", "[default: logistic, or ridge for a score]")
@_choice("reduce", "Principal components, or one of each cluster of correlated features.")
@click.option("--select", metavar="N", type=click.IntRange(1), help="Keep the N best features.")
@_choice("normalise", "Which training speakers set each feature's mean and SD.")
@click.option(
    "--norms",
    metavar="DIR",
    type=click.Path(exists=True, path_type=Path),
    help="Norms of other speakers, to turn features into deviation scores.",
)
@_choice("deviation", "The score to use with --norms.")
@click.option("--folds", type=click.IntRange(2), default=DetectionOptions.folds, show_default=True)
@click.option("--leave-one-out", is_flag=True, help="A fold for each speaker.")
@click.option("--holdout", metavar="SHARE|COLUMN=VALUE", help="Test on these speakers only.")
@_columns("--subgroups", "Columns to give results by, besides sex and age.")
@_columns("--correlate", "Clinical scores to correlate each feature with.")
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=DetectionOptions.seed, show_default=True
)
@network_encoder
@click.option(
    "--unit-model",
    metavar="DIR",
    type=click.Path(exists=True),
    help="For the prompt model, a folder that `pretrain` wrote.  [default: trained in each fold]",
)
@_columns("--diseases", "A name for each corpus.  [default: its folder's]")
@click.option(
    "--epochs", metavar="N", type=click.IntRange(1), help="The most that a network trains."
)
@jobs
def command(tables: tuple[Path | str, ...], target: str, out: Path, **options: Any) -> None:
    """Predict a group or a score, tested on unseen speakers.

    The models prompt, crnn, lstm and cnn read a corpus, and the others a feature table.
    """
    from speechnorms.analysis.progress import working

    with working("Classifying"):  # The imports take seconds.
        from speechnorms.analysis.detection import classify, write_detection
        from speechnorms.analysis.detection.outputs import output_paths
        from speechnorms.analysis.tables.outputs import check_files

        check_files(output_paths(out), "classify")
        detection = classify(list(tables), target, cache=cache_beside(out), **options)
        write_detection(detection, out)
    metrics = detection.metrics
    if metrics["simulated"]:
        click.echo("Simulated data is among the speakers or the norms.")
    for line in _of_network(metrics) if "corpora" in metrics else _of_table(metrics):
        click.echo(line)
    click.echo(f"Wrote {out / 'report.html'}, with the tables and the model beside it.")


def _of_comparison(metrics: dict[str, Any]) -> Iterator[str]:
    from speechnorms.analysis.detection.evaluation.findings import title_of

    yield f"\n{title_of(metrics)}: {metrics['model']}, {metrics['split']} by speaker, 95% CIs"
    yield from [*metrics["findings"], *metrics["notes"]]


def _of_table(metrics: dict[str, Any]) -> Iterator[str]:
    from speechnorms.analysis.detection.evaluation.findings import with_interval
    from speechnorms.analysis.detection.inputs.columns import by_reason

    yield f"Features used ({len(metrics['features'])}): {', '.join(metrics['features'])}"
    for reason, columns in by_reason(metrics["left_out"]).items():
        yield f"Left out ({reason}): {', '.join(columns)}"
    yield from _of_comparison(metrics)
    for pair in metrics["pairs"]:
        rival = f"; age and sex {with_interval(pair['age_sex'], 'auc')}" if pair["age_sex"] else ""
        yield f"  {pair['name']}: AUC {with_interval(pair, 'auc')}{rival}"


def _of_network(metrics: dict[str, Any]) -> Iterator[str]:
    from speechnorms.analysis.detection.evaluation.findings import VOTE_MEASURES, VOTES

    for each in metrics["corpora"]:
        yield from _of_comparison(metrics | each)
        for key, label in VOTES.items():
            given = ((name, each[key][name]) for name in VOTE_MEASURES)
            yield f"  {label}: " + ", ".join(f"{k} {x:.2f}" for k, x in given if x is not None)
    sizes = metrics["parameters"]
    yield f"\nParameters trained: {sizes['trained']:,} ({sizes['trained_share']:.1%})."
