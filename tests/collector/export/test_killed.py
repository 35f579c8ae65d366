"""An export that is killed outright, at any step, is cleared up by the next one."""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.provenance import Provenance
from speechnorms.collector.export import bids, folder

SPEAKERS = {"ann", "bob", "cat"}
USERS_OWN = [".notes", ".0123abcd.notes.txt", "audio/vowel/ann_v1_denoised.flac"]


def export(corpus, speakers, layout):
    """Do to the folder what `export_corpus` does, with each speaker's name as their audio."""
    names = [f"audio/vowel/{speaker}_v1_1.flac" for speaker in speakers]
    texts = {folder.DATASHEET: f"About {speakers}"}
    if layout == "bids":
        names = [f"sub-{s}/ses-1/beh/sub-{s}_ses-1_audio.flac" for s in speakers]
        sidecars = [name.replace(".flac", ".json") for name in names]
        texts |= dict.fromkeys([*bids.TOP_FILES, *sidecars], f"About {speakers}")
    earlier = folder.earlier_files(corpus, SPEAKERS, layout)
    with folder.adding(corpus, [name for name in names if name not in earlier]):
        for name in names:
            folder.add(corpus, name, name.encode())
        table = pd.DataFrame({"path": names})
        folder.publish(
            corpus,
            tables={folder.MANIFEST: table, folder.DICTIONARY: table},
            texts=texts,
            provenance=Provenance(command="export", settings={}, inputs={}),
            audio={name: folder.sha256_of(corpus / name) for name in names},
            earlier=earlier,
            write_cache=None,
            unwanted=set(),
        )


def states_during(call, corpus):
    """Copy the folder before each change that `call` makes to it. A kill leaves one of these."""
    copies, seen = [], set()

    def look(_frame, event, function):
        changes = ("replace", "unlink", "rmdir", "mkdir", "open")
        is_a_change = event == "c_call" and function.__name__ in changes
        if is_a_change and (state := tuple(names_in(corpus))) not in seen:
            seen.add(state)
            copies.append(shutil.copytree(corpus, f"{corpus}-{len(copies)}"))

    sys.setprofile(look)
    try:
        call()
    finally:
        sys.setprofile(None)
    return list(map(Path, copies))


def names_in(corpus):
    return sorted(path.relative_to(corpus).as_posix() for path in corpus.rglob("*"))


def new_corpus(path):
    (path / "audio/vowel").mkdir(parents=True)
    for name in USERS_OWN:
        (path / name).write_text("Mine")
    return path


@pytest.mark.parametrize(
    ("before", "killed"), [(None, "tasks"), ("tasks", "bids"), ("bids", "tasks"), ("bids", "bids")]
)
def test_the_next_export_leaves_nothing_of_a_killed_one(tmp_path, before, killed):
    export(expected := new_corpus(tmp_path / "expected"), ["ann"], "tasks")
    corpus = new_corpus(tmp_path / "corpus")
    if before:
        export(corpus, ["ann", "bob"], before)
    states = states_during(lambda: export(corpus, ["ann", "cat"], killed), corpus)
    assert len(states) > 10
    if not before:  # The export that clears up is killed too.
        half = states[len(states) // 2]
        states += states_during(lambda: export(half, ["bob"], "bids"), half)
    for state in states:
        export(state, ["ann"], "tasks")
        assert names_in(state) == names_in(expected), state.name


def test_an_edit_made_after_a_kill_is_not_lost(tmp_path):
    export(corpus := tmp_path / "corpus", ["ann"], "tasks")
    state = states_during(lambda: export(corpus, ["bob"], "tasks"), corpus)[5]
    (state / folder.MANIFEST).write_text("Edited")
    with pytest.raises(SpeechnormsError, match=r"manifest\.csv was edited"):
        export(state, ["bob"], "tasks")


def test_a_running_export_is_not_taken_for_a_killed_one(tmp_path):
    with folder.adding(tmp_path, []), pytest.raises(SpeechnormsError, match="running already"):
        export(tmp_path, ["ann"], "tasks")


def test_a_hard_link_is_replaced_and_not_written_into(tmp_path):
    (tmp_path / "take").write_bytes(b"the study's own")
    (tmp_path / "link").hardlink_to(tmp_path / "take")
    folder.add(tmp_path, "link", b"another")
    assert [each.read_bytes() for each in sorted(tmp_path.iterdir())] == [
        b"another",
        b"the study's own",
    ]
