"""A saved model, applied to new speakers."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.reading import Table
from speechnorms.analysis.dataset.roles import Roles
from speechnorms.analysis.dataset.table import Dataset
from speechnorms.analysis.detection.inputs import speakers
from speechnorms.analysis.detection.inputs.cohort import load_table
from speechnorms.analysis.detection.inputs.deviations import deviation_scores
from speechnorms.analysis.detection.models.saved import (
    MODEL_FILE,
    ModelMetadata,
    SavedModel,
    digests,
)
from speechnorms.analysis.detection.networks.archive import (
    Archive,
    NetworkDescription,
    read_archive,
)
from speechnorms.analysis.detection.results import Detection
from speechnorms.analysis.errors import SpeechnormsError, first_few
from speechnorms.analysis.files.atomic import sha256_of
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.files.provenance import Provenance
from speechnorms.analysis.norms.measurement import SETTINGS, how_to_match, revised
from speechnorms.analysis.norms.reference import Reference
from speechnorms.analysis.norms.results import Norms
from speechnorms.analysis.pages import summary_html
from speechnorms.analysis.progress import working
from speechnorms.analysis.torch_extra import require_torch


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Predictions:
    """What `predict` found."""

    predictions: pd.DataFrame  # a row for each speaker
    notes: list[str]
    source: Location | None
    provenance: Provenance

    def __repr__(self) -> str:
        return f"<Predictions for {len(self.predictions)} speakers>"

    def _repr_html_(self) -> str:
        lines = [*self.notes, "These are research results, and no diagnosis."]
        simulated = self.provenance.simulated
        return summary_html("Predictions", lines, self.predictions, simulated=simulated)


@working("Predicting")
def predict(
    table: Table,
    model: Path | str | Detection,
    *,
    norms: Path | str | Norms | None = None,
    roles: Roles | None = None,
    speaker: str | None = None,
    speaker_pattern: str | None = None,
    row_per_speaker: bool = False,
    disease: str | None = None,
    encoder: str | None = None,
    cache: Path | str | None = None,
) -> Predictions:
    """Apply a saved model to the speakers of a feature table.

    Parameters
    ----------
    table
        A file or a DataFrame with the model's features, measured as they were for the model.
        For a model that reads recordings or transcripts, a corpus.
    model
        A folder that `write_detection` wrote, or what `classify` returned.
    norms
        The norms that the model was fitted with, if any, or their folder.
    roles
        What the table's columns mean, as for `build_norms`.
    speaker, speaker_pattern, row_per_speaker
        As for `classify`. If none is given, the model's own are used where they suit the table.
    disease
        Which question to ask, if the model was trained on several corpora.
    encoder, cache
        As for `classify`. The encoder needs naming only if its folder has moved.

    Returns
    -------
    `predictions` has a row for each speaker, and `in_training` marks those that the model has
    seen. One who lacks most of the features gets no prediction.

    Examples
    --------
    >>> sn.predict("new_speakers.csv", sn.classify("study.csv", "group")).predictions
    """
    saved, model_input = _model(model)
    if isinstance(saved, Archive):
        _refuse_unused(norms=norms, speaker=speaker, speaker_pattern=speaker_pattern)
        _refuse_unused(row_per_speaker=row_per_speaker)
        _refuse_unused(encoder=saved.metadata.layout.model == "crnn" and encoder)
        return _predict_corpus(table, saved, model_input, roles, disease, encoder, cache)
    _refuse_unused(disease=disease, encoder=encoder)
    metadata, loaded = saved.metadata, load_table(table, roles)
    if not (speaker or speaker_pattern or row_per_speaker):
        row_per_speaker = metadata.row_per_speaker and "speaker" not in loaded.table
        if tables.find_column(loaded.table, metadata.speaker or "speaker"):
            speaker, speaker_pattern = metadata.speaker, metadata.speaker_pattern
    selection = speakers.usable_takes(loaded, speaker, speaker_pattern, row_per_speaker)
    dataset, notes = selection.dataset, selection.notes
    _check_measurement(dataset, metadata)
    values = _values(dataset, metadata, Reference.read(norms) if norms else None, notes)
    missing = values.isna().sum(axis=1)
    usable = 2 * missing <= values.shape[1]
    scores = pd.Series(saved.fitted.predict(values.to_numpy(float)), values.index).where(usable)
    found = pd.DataFrame({"score": scores})
    seen, marks = set(metadata.trained_on), digests(values, by_id=not row_per_speaker)
    found["in_training"] = [not seen.isdisjoint(theirs) for theirs in marks]
    found["n_missing"] = missing
    found["note"] = np.where(usable, "", "most features are missing")
    provenance = Provenance(
        command="predict",
        settings={"speaker": speaker, "speaker_pattern": speaker_pattern},
        inputs={**dataset.inputs, **model_input},
        simulated=metadata.simulated or dataset.simulated,
    )
    return _predictions(found, metadata.sides, notes, metadata.findings, dataset.path, provenance)


def _refuse_unused(**options: object) -> None:
    for name, value in options.items():
        if value:
            raise SpeechnormsError(f"This model does not use `{name}`. Leave it out.")


def _predict_corpus(
    table: Table,
    saved: Archive[NetworkDescription],
    model_input: dict[str, str],
    roles: Roles | None,
    disease: str | None,
    encoder: str | None,
    cache: Path | str | None,
) -> Predictions:
    metadata = saved.metadata
    require_torch(f"The {metadata.layout.model} model")
    from speechnorms.analysis.detection.networks import application
    from speechnorms.analysis.detection.networks.preparation import usable_corpus

    index = application.disease_index(metadata, disease)
    asked, (everyone, notes) = metadata.layout.diseases[index], usable_corpus(table, roles)
    corpus, speech = application.speech_for(everyone, metadata, index, encoder, cache)
    found = application.apply_network(saved, index, speech, list(everyone.rows["speaker"].unique()))
    provenance = corpus.provenance("predict", {"disease": asked.name}, speech.hashes)
    provenance = replace(
        provenance,
        inputs={**provenance.inputs, **model_input},
        simulated=metadata.simulated or corpus.simulated,
    )
    notes += speech.notes
    return _predictions(
        found, asked.sides, notes, metadata.findings[index], corpus.manifest, provenance
    )


def _predictions(
    found: pd.DataFrame,
    sides: tuple[str, str] | None,
    notes: list[str],
    findings: list[str],
    source: Location | None,
    provenance: Provenance,
) -> Predictions:
    """Name each speaker's side from their `score`, or make that the prediction if there is none."""
    if sides:
        named = pd.Series(np.where(found["score"] > 0.5, sides[1], sides[0]), found.index)
        found.insert(0, "predicted", named.where(found["score"].notna()))
    else:
        found = found.rename(columns={"score": "predicted"})
    if count := found["in_training"].sum():
        notes.append(f"Speakers that the model was trained on, so their results flatter: {count}.")
    if provenance.simulated:
        found["simulated"] = True
    return Predictions(
        predictions=found.rename_axis("speaker").reset_index(),
        notes=[*notes, f"When the model was tested: {' '.join(findings)}"],
        source=source,
        provenance=provenance,
    )


def _model(
    model: Path | str | Detection,
) -> tuple[SavedModel | Archive[NetworkDescription], dict[str, str]]:
    """Return the model, and its file's name with its SHA-256."""
    if isinstance(model, Detection):
        return model.model, {MODEL_FILE: hashlib.sha256(model.model.to_bytes()).hexdigest()}
    path = Path(model) / MODEL_FILE if Path(model).is_dir() else Path(model)
    saved = read_archive(path, NetworkDescription) or SavedModel.read(path)
    return saved, {path.name: sha256_of(path)}


def _check_measurement(dataset: Dataset, metadata: ModelMetadata) -> None:
    for key in dataset.settings.keys() & metadata.measurement.keys() & set(SETTINGS):
        if dataset.settings[key] != metadata.measurement[key]:
            raise SpeechnormsError(
                f"The table was measured with {key} {dataset.settings[key]}, and the model's with "
                f"{metadata.measurement[key]}. {how_to_match(key, metadata.measurement[key])}"
            )
    if names := revised(metadata.measurement, dataset.settings, metadata.columns):
        raise SpeechnormsError(
            f"The table and the model's have different revisions of {first_few(names)}. "
            "Measure both with one version of speechnorms, and fit the model again."
        )


def _values(
    dataset: Dataset, metadata: ModelMetadata, reference: Reference | None, notes: list[str]
) -> pd.DataFrame:
    rows = dataset.table
    if (reference and reference.sha256) != metadata.norms_sha256:
        needed = "the norms that it was fitted with" if metadata.norms_sha256 else "no norms"
        raise SpeechnormsError(f"This model takes {needed}.")
    named = {name: dataset.column(name, "The model needs it.") for name in metadata.columns}
    takes = pd.DataFrame({name: dataset.numbers(name) for name in named.values()})
    if reference:
        takes, remarks = deviation_scores(dataset, reference, metadata.deviation)
        notes += remarks
    takes = takes.reindex(columns=list(named.values())).set_axis(list(named), axis=1)
    tasks = rows["task"].str.lower()
    if metadata.tasks == [""] and tasks.nunique() > 1:
        raise SpeechnormsError("The model is for one task, and the table has several. Keep one.")
    if metadata.tasks != [""] and (metadata.by_task or (tasks != "").any()):
        if not (suited := tasks.isin(metadata.tasks)).any():
            raise SpeechnormsError(
                f"The model is for the tasks {', '.join(metadata.tasks)}, and the table has none."
            )
        takes = takes.where(suited, axis=0)
    return speakers.by_speaker(takes, rows, by_task=metadata.by_task).reindex(
        columns=metadata.features
    )
