"""The feature table, and the files that go beside it."""

import tempfile
from pathlib import Path

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.corpus import Corpus
from speechnorms.analysis.errors import SpeechnormsError, TableError
from speechnorms.analysis.features.catalogue import Feature
from speechnorms.analysis.provenance import Provenance

STRETCH = ("analysed_start_s", "analysed_end_s")

_ROW_NOTES = (
    (STRETCH[0], "s", "Start of the stretch that was analysed."),
    (STRETCH[1], "s", "End of the stretch that was analysed."),
    ("missing", "", "Which values are missing, and why."),
)


def dictionary_path(table: Path) -> Path:
    """`features.csv` has its data dictionary in `features.dictionary.csv`."""
    return table.with_suffix(".dictionary.csv")


def joined(manifest: pd.DataFrame, measured: pd.DataFrame) -> pd.DataFrame:
    """Both side by side. A manifest's column that has one of our names gets `manifest_` first."""
    carried = manifest.copy()
    for ours in measured.columns:
        while theirs := tables.find_column(carried, ours):
            renamed = f"manifest_{theirs}"
            while renamed in carried:
                renamed = f"manifest_{renamed}"
            carried = carried.rename(columns={theirs: renamed})
    return pd.concat([carried, measured], axis=1)


def check_destination(out: Path, corpus: Corpus) -> None:
    """Refuse, before the work starts, an output that cannot be written or would destroy data."""
    if out.is_dir() or out.suffix.lower() != ".csv":
        raise SpeechnormsError(f"{out} is not a CSV file. Name one, such as features.csv.")
    for path in (out, dictionary_path(out)):
        if path.exists() and path.samefile(corpus.manifest):
            raise SpeechnormsError(f"{path} is the corpus's manifest. Choose another output.")
    if out.exists() and out.stat().st_size and not _is_feature_table(out):
        raise SpeechnormsError(
            f"{out} exists and is not a table of features. Choose another output, or remove it."
        )
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.parent).close()
    except OSError as error:
        raise SpeechnormsError(
            f"Cannot write in {out.parent} ({error.strerror}). Choose another folder."
        ) from None


def _is_feature_table(path: Path) -> bool:
    try:
        return STRETCH[0] in tables.read_table(path)
    except TableError:
        return False


def write(table: pd.DataFrame, features: list[Feature], provenance: Provenance, out: Path) -> None:
    """Write the table, its data dictionary and its provenance."""
    entries = [(f.name, f.unit, f.definition, f.group, f.source) for f in features]
    entries += [(*note, "", "") for note in _ROW_NOTES]
    dictionary = pd.DataFrame(entries, columns=["name", "unit", "definition", "group", "source"])
    try:
        tables.write_table(table, out)
        tables.write_table(dictionary, dictionary_path(out))
        provenance.write_beside(out)
    except OSError as error:
        raise SpeechnormsError(
            f"Cannot write {out} ({error.strerror}). Close it if it is open, or choose another."
        ) from None
