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
from speechnorms.analysis.detection.options import CHOICES, NETWORK_EPOCHS, DetectionOptions

_DEFAULT_EPOCHS = ", ".join(f"{epochs} for {model}" for model, epochs in NETWORK_EPOCHS.items())


def _columns(flag: str, text: str) -> Any:
    return click.option(flag, metavar="A,B", callback=names, help=text)


def _choice(name: str, text: str) -> Any:
    kind, default = click.Choice(CHOICES[name]), getattr(DetectionOptions, name)
    return click.option(f"--{name}", type=kind, default=default, show_default=True, help=text)


@click.command("classify")
@click.argument("tables", metavar="TABLE_OR_CORPUS...", nargs=-1, required=True, type=PathOrS3())
@click.option(
    "--target",
    metavar="COLUMN",
    required=True,
    help="The column to predict. It holds groups or a clinical score.",
)
@folder_output("out", "The folder to write the results and the model to.")
@_columns(
    "--features",
    "Predict from these columns, or from groups of features such as `voice`.  [default: all"
    " measures of speech]",
)
@_columns("--exclude", "Leave these columns out of the features.")
@click.option(
    "--negative",
    metavar="GROUP",
    help="The group that the others are compared with. By default it is the controls, or else 0,"
    " no or false in a column of two values.",
)
@declarations
@speaker_options
@_choice("model", "The kind of model to fit.  [default: logistic, or ridge for a score]")
@_choice(
    "reduce",
    "Reduce the features first. `pca` keeps the principal components with 95% of the "
    "variance. `prototypes` keeps one feature of each cluster of correlated features.",
)
@click.option(
    "--select",
    metavar="N",
    type=click.IntRange(1),
    help="Keep only the N features that correlate most with the target in the training speakers.",
)
@_choice("normalise", "Which training speakers set each feature's mean and SD.")
@click.option(
    "--norms",
    metavar="DIR",
    type=click.Path(exists=True, path_type=Path),
    help="Replace each feature by its deviation from these norms, which must be of other speakers.",
)
@_choice("deviation", "The deviation score to use with --norms.")
@click.option(
    "--folds",
    type=click.IntRange(2),
    default=DetectionOptions.folds,
    show_default=True,
    metavar="N",
    help="The number of folds in the cross-validation.",
)
@click.option(
    "--leave-one-out", is_flag=True, help="Make one fold for each speaker, instead of --folds."
)
@click.option(
    "--holdout",
    metavar="SHARE|COLUMN=VALUE",
    help="Instead of cross-validating, test on a share of the speakers, as in 0.25, or on those "
    "with a value, as in site=B.",
)
@_columns(
    "--subgroups",
    "Also give the results for each value of these columns, as is done for sex and age.",
)
@_columns("--correlate", "Correlate each feature with the clinical scores in these columns.")
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=DetectionOptions.seed,
    show_default=True,
    metavar="N",
    help="The random seed, which decides who is in each fold.",
)
@network_encoder
@click.option(
    "--unit-model",
    metavar="DIR",
    type=click.Path(exists=True),
    help="A folder that `pretrain` wrote, for the `prompt` model. By default, a unit model is "
    "trained in each fold.",
)
@_columns(
    "--diseases", "A name for each corpus, in order. By default, each is named after its folder."
)
@click.option(
    "--epochs",
    metavar="N",
    type=click.IntRange(1),
    help=f"The most epochs that a network trains for.  [default: {_DEFAULT_EPOCHS}]",
)
@jobs
def command(tables: tuple[Path | str, ...], target: str, out: Path, **options: Any) -> None:
    """Predict a group or a score, tested on unseen speakers.

    TABLE_OR_CORPUS is a corpus for the models `prompt`, `crnn`, `lstm` and `cnn`, and a feature
    table for the others. Only `prompt` takes several.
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
