import pandas as pd
import pytest

from speechnorms.analysis.corpus import read_corpus
from speechnorms.analysis.prompts import BUILT_IN


@pytest.mark.parametrize("given", ["", "CLAC-Dataset", "CLAC-Dataset/metadata.xlsx"])
def test_the_release_reads_as_a_corpus(tmp_path, given):
    release = tmp_path / "CLAC-Dataset"
    for name in ("rainbow/spk2", "rainbow/spk10", "max_phonation/spk2", "smr/spk77", "mine/spk2"):
        (release / name).parent.mkdir(parents=True, exist_ok=True)
        (release / f"{name}.wav").touch()
    (release / "rainbow/spk2_transcript.txt").write_text("The rainbow\nis a division.\n")
    metadata = {
        "speakerID": ["spk10", "spk2", "spk3"],
        "age (years)": [31, "Over 90", 40],
        "gender": ["Male", "Female", "Other"],
        "education (years)": [None, 12, 16],
        "symptoms": ["No", "Yes", "No"],
    }
    pd.DataFrame(metadata).to_excel(release / "metadata.xlsx")

    corpus = read_corpus(tmp_path / given)
    rows = corpus.rows[["path", "kind", "gender", "age", "education_years", "transcript"]]
    assert rows.to_numpy().tolist() == [
        ["max_phonation/spk2.wav", "vowel", "female", "Over 90", "12", ""],
        ["rainbow/spk2.wav", "reading", "female", "Over 90", "12", "The rainbow is a division."],
        ["rainbow/spk10.wav", "reading", "male", "31", "", ""],
        ["smr/spk77.wav", "ddk", "", "", "", ""],
    ]
    entry = corpus.entries[2]
    assert (entry.path.exists(), entry.prompt, entry.sex) == (True, BUILT_IN["rainbow"], "male")
    assert "unnamed_1" not in corpus.rows
