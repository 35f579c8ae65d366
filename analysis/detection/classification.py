"""The steps from a feature table to an honest estimate, and a model."""

from dataclasses import asdict, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from speechnorms.analysis.corpus import Corpora, Corpus
from speechnorms.analysis.dataset.reading import Table
from speechnorms.analysis.detection.evaluation import feature_statistics
from speechnorms.analysis.detection.evaluation.cross_validation import (
    Evaluation,
    TooFewSpeakersError,
    compare,
    split_name,
)
from speechnorms.analysis.detection.evaluation.findings import findings
from speechnorms.analysis.detection.inputs import columns
from speechnorms.analysis.detection.inputs.cohort import (
    Cohort,
    against_negative,
    enough,
    read_cohort,
)
from speechnorms.analysis.detection.models.saved import SavedModel, describe
from speechnorms.analysis.detection.models.training import fit
from speechnorms.analysis.detection.options import NETWORK_EPOCHS, DetectionOptions
from speechnorms.analysis.detection.results import Detection
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.provenance import Provenance
from speechnorms.analysis.norms.reference import FILE
from speechnorms.analysis.norms.results import Norms
from speechnorms.analysis.progress import counted, working
from speechnorms.analysis.torch_extra import require_torch


@working("Classifying")
def classify(
    table: Table | Corpus | list[Corpora],
    target: str,
    *,
    norms: Path | str | Norms | None = None,
    cache: Path | str | None = None,
    **choices: Any,
) -> Detection:
    """Predict a group or a score, and test the prediction on speakers that it never saw.

    Parameters
    ----------
    table
        A feature table, as a file or a DataFrame. A speaker's takes of a task are joined by
        their median. The models "prompt", "crnn", "lstm" and "cnn" take a corpus instead, and
        "prompt" also a list of corpora.
    target
        A column of groups or, if it holds more than two numbers, of scores.
    norms
        Norms of other speakers, or their folder, to turn features into deviation scores.
    cache
        A folder in which those four models keep what they computed of each take, for later runs.
    choices
        The options of `speechnorms classify`, whose help explains them: `features`, `exclude`,
        `subgroups` and `correlate` (lists of columns); `negative`; `controls`, `roles`, `sexes`,
        `speaker`, `speaker_pattern` and `row_per_speaker`, as for `build_norms`; `model`, `reduce`,
        `select`, `normalise` and `deviation`; `folds`, `leave_one_out` or `holdout`; and `seed`.
        The networks also take `encoder`, `unit_model`, `diseases`, `epochs` and `jobs`.

    Returns
    -------
    `metrics` holds the figures, and under "findings" what they mean. `predictions`, `importance`
    and `tests` are DataFrames.

    Examples
    --------
    >>> sn.classify("study.csv", "group").metrics["auc"]
    """
    options = DetectionOptions(**choices)
    given = table if isinstance(table, list) else [table]
    if not given or (len(given) > 1 and options.model != "prompt"):
        raise SpeechnormsError('Give one table or corpus. Only `model="prompt"` takes several.')
    if options.model not in NETWORK_EPOCHS:
        first = given[0]
        return _classify_table(
            first.dataset if isinstance(first, Corpus) else first, target, options, norms
        )
    if norms:
        raise SpeechnormsError(f"The {options.model} model does not use `norms`. Leave it out.")
    require_torch(f"The {options.model} model")
    from speechnorms.analysis.detection.network_classification import classify_corpora

    return classify_corpora(given, target, options, cache)


def _classify_table(
    table: Table, target: str, options: DetectionOptions, norms: Path | str | Norms | None
) -> Detection:
    cohort = read_cohort(table, target, options, norms)
    options = _suited(options, regression=not cohort.groups)
    rows, correlations = cohort.dataset.table, []
    for name in options.correlate or ():  # first, so that a slip in one is told at once
        scores = cohort.dataset.numbers(cohort.dataset.column(name)).groupby(rows["speaker"])
        correlations += feature_statistics.correlations(cohort.values, scores.median())
    with threadpool_limits(1):  # on matrices this small, threads only wait for each other
        main, pairs, tests, notes = _comparisons(cohort, options)
        truth, regression = main.truth.to_numpy(float), not cohort.groups
        importance = feature_statistics.importance(
            cohort.values, truth, main.tested, regression, options.seed
        )
        if options.holdout:
            fitted, test = main.tested[0]
            trained = cohort.values.drop(index=cohort.values.index[test])
        else:
            trained = cohort.values
            fitted = fit(trained.to_numpy(), truth, options, regression=regression)
    simulated = cohort.dataset.simulated or bool(cohort.reference and cohort.reference.simulated)
    provenance = Provenance(
        command="classify",
        settings={"target": cohort.target.name, **asdict(options), **cohort.measurement},
        inputs=dict(cohort.dataset.inputs)
        | ({FILE: cohort.norms_sha256} if cohort.norms_sha256 else {}),
        seed=options.seed,
        simulated=simulated,
    )
    mark = {"simulated": True} if simulated else {}
    metrics = main.metrics | {
        "target": cohort.target.name,
        "model": options.model,
        "split": split_name(main, options),
        "findings": list(findings(main.metrics)),
        "pairs": [pair.metrics for pair in pairs],
        "features": list(cohort.values.columns),
        "left_out": cohort.left_out,
        "notes": [*notes, *cohort.notes],
        "seed": options.seed,
        "simulated": simulated,
    }
    of_pairs = pd.concat(pair.predictions for pair in pairs).assign(**mark) if pairs else None
    return Detection(
        metrics=metrics,
        predictions=main.predictions.assign(**mark),
        pair_predictions=of_pairs,
        importance=importance.assign(**mark),
        tests=feature_statistics.corrected(tests + correlations).assign(**mark),
        model=SavedModel(metadata=describe(cohort, trained, options, metrics), fitted=fitted),
        cohort=cohort,
        provenance=provenance,
    )


def _suited(options: DetectionOptions, *, regression: bool) -> DetectionOptions:
    model = options.model or ("ridge" if regression else "logistic")
    if model in (("logistic", "lda") if regression else ("ridge",)):
        kind = "a score" if regression else "groups"
        raise SpeechnormsError(f"The target holds {kind}, and {model} does not suit that.")
    if model == "additive" and options.reduce == "pca":
        raise SpeechnormsError("Curves of principal components cannot be read. Use prototypes.")
    if regression and options.normalise == "controls":
        raise SpeechnormsError("The target is a score, so there are no controls to normalise by.")
    return replace(options, model=model)


def _comparisons(
    cohort: Cohort, options: DetectionOptions
) -> tuple[Evaluation, list[Evaluation], list[feature_statistics.FeatureTest], list[str]]:
    """The negative group against everyone else, then each pair; their tests; and notes."""
    groups, values, target = cohort.groups, cohort.values, cohort.target
    if not groups:
        main = compare(cohort, target, values, None, options)
        return main, [], feature_statistics.correlations(values, target), []
    truth, sides = against_negative(target, groups)
    main = compare(cohort, truth, values, sides, options)
    tests = feature_statistics.group_tests(values, truth, main.metrics["name"])
    notes = [
        f"{test.feature} alone separates the groups completely. Check that it measures speech; "
        "if not, exclude it."
        for test in tests
        if test.effect in (0, 1)
    ][:3]
    if differing := feature_statistics.differing_conditions(cohort.dataset.table, truth):
        notes.append(
            f"The groups' recordings differ in {' and '.join(differing)}, so the model may be "
            "hearing the room or the device. Run `speechnorms audit` on the corpus."
        )
    pairs, skipped = [], []
    to_compare = list(combinations(groups, 2)) if len(groups) > 2 else []
    for pair in counted(to_compare, "Pairs of groups", unit="pair"):
        truth = (target[target.isin(pair)] == pair[1]).astype(float)
        theirs = values.loc[truth.index]
        try:
            if not enough(truth, regression=False):
                raise TooFewSpeakersError
            unfit = columns.unfit(theirs, truth, cohort.declared, regression=False)
            if (theirs := theirs.drop(columns=list(unfit))).empty:
                raise TooFewSpeakersError
            pairs.append(compare(cohort, truth, theirs, pair, options))
            tests += feature_statistics.group_tests(theirs, truth, pairs[-1].metrics["name"])
        except TooFewSpeakersError:
            skipped.append(pair)
    if skipped:
        notes.append(f"Pairs of groups with too few speakers or values to compare: {len(skipped)}.")
    return main, pairs, tests, notes
