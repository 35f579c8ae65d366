import unicodedata

import pytest

from speechnorms.analysis import tables
from speechnorms.analysis.corpus import read_corpus
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.prompts import BUILT_IN, Prompt


def corpus_of(folder, text):
    (folder / "manifest.csv").write_text(text, encoding="utf-8")
    return read_corpus(folder)


def test_built_in_tasks_need_no_kind_and_other_columns_are_carried(tmp_path):
    corpus = corpus_of(tmp_path, "path,speaker,task,Site\nabsent.wav,007,Rainbow,Oslo\n")
    assert corpus.rows.loc[2].to_dict() == {
        "path": "absent.wav",
        "speaker": "007",
        "task": "Rainbow",
        "kind": "reading",
        "Site": "Oslo",
    }
    assert corpus.entries[0].prompt == BUILT_IN["rainbow"]


def test_the_manifest_overrides_a_built_in_prompt(tmp_path):
    corpus = corpus_of(
        tmp_path,
        "path,speaker,task,kind,text,repeats,language\n"
        "a.wav,a,word,Repetition,none,3.0,pt-BR\n"
        "b.wav,a,smr,NA,NA,NA,NA\n"
        "c.wav,a,rainbow,spontaneous,,,\n",
    )
    assert [entry.prompt for entry in corpus.entries] == [
        Prompt(kind="repetition", text="none", repeats=3, language="pt-BR"),
        BUILT_IN["smr"],
        Prompt(kind="spontaneous"),
    ]


@pytest.mark.parametrize(("on_disk", "written"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_windows_separators_and_either_form_of_an_accent(tmp_path, on_disk, written):
    (tmp_path / "audio").mkdir()
    (tmp_path / "audio" / unicodedata.normalize(on_disk, "é.wav")).touch()
    cell = unicodedata.normalize(written, "audio\\é.wav")
    assert corpus_of(tmp_path, f"path,speaker,task\n{cell},a,smr\n").entries[0].path.is_file()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,speakers,task\na,b,smr\n", "no column 'speaker'. Did you mean 'speakers'"),
        ("path,speaker,task\n", "lists no recordings"),
        ("path,speaker,task\na,b,smr\n\na,,smr\n", "row 4: speaker is empty"),
        ("path,speaker,task\na,b,hum\n", "row 2: task 'hum' is not built in"),
        ("path,speaker,task,kind\na,b,hum,song\n", "row 2: kind is 'song'"),
        ("path,speaker,task,kind,repeats\na,b,w,repetition,2.5\n", "row 2: repeats is 2.5"),
        ("path,speaker,task,repeats\na,b,smr,five\n", "manifest.csv, row 2: repeats is 'five'"),
    ],
)
def test_a_fault_in_the_manifest_is_named(tmp_path, text, cause):
    with pytest.raises(TableError, match=cause):
        corpus_of(tmp_path, text)


def test_a_folder_needs_a_manifest(tmp_path):
    with pytest.raises(TableError, match=r"has no manifest\.csv"):
        read_corpus(tmp_path)


def test_a_later_fault_is_named_by_its_row_in_the_file(tmp_path):
    corpus = corpus_of(tmp_path, "Title\npath,speaker,task,age\na,a,smr,30\n\nb,b,smr,4o\n")
    with pytest.raises(TableError, match=r"manifest\.csv, row 5: age is '4o'"):
        tables.numbers(corpus.rows, "age")
