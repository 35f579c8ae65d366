import io
import json
import socket
import sys

import pandas as pd
import pytest
from botocore.response import StreamingBody
from click.testing import CliRunner

from speechnorms.analysis.checks import check_corpus
from speechnorms.analysis.corpus import read_corpus
from speechnorms.analysis.errors import SpeechnormsError, StorageError
from speechnorms.analysis.features import measure_corpus
from speechnorms.analysis.files import s3
from speechnorms.analysis.norms import build_norms, score, write_norms
from speechnorms.collector.cli import main
from tests.analysis.corpora import upload, write_corpus
from tests.signals import vowel, write_audio


@pytest.fixture
def local(tmp_path):
    return write_corpus(tmp_path / "corpus")


@pytest.fixture
def remote(local, bucket):
    return upload(local, f"{bucket}/my corpus")


@pytest.fixture
def requests(remote):
    made = []
    s3._client().meta.events.register("before-call", lambda model, **_: made.append(model.name))
    return made


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert isinstance(result.exception, SystemExit | None), result.exception
    return result.output


def measured(corpus, out):
    return measure_corpus(corpus, out, groups=["voice", "timing"], jobs=1)


def test_measuring_equals_the_disk_and_resumes_from_the_listing(local, remote, tmp_path):
    for name, corpus in (("disk", local), ("s3", remote)):
        table = measured(corpus, tmp_path / f"{name}.csv")
    assert table["f0_mean_hz"][:2].tolist() == pytest.approx([210, 120], rel=0.005)
    for suffix in ("csv", "provenance.json"):
        disk, there = ((tmp_path / f"{name}.{suffix}").read_text() for name in ("disk", "s3"))
        assert there == disk.replace('"disk.', '"s3.')

    write_audio(local / "audio/a.m4a", vowel(1.5, f0_hz=150))
    again = measured(upload(local, remote) + "/manifest.csv", tmp_path / "s3.csv")
    assert again.attrs["n_reused"] == 2
    assert again["f0_mean_hz"][0] == pytest.approx(150, rel=0.005)


def test_one_listing_and_one_download_each(local, remote, requests):
    pd.testing.assert_frame_equal(check_corpus(remote + "/"), check_corpus(local))
    assert requests == ["ListObjectsV2"] + ["GetObject"] * (2 + 4)  # the manifest is hashed too


def test_a_manifest_may_be_a_workbook_and_reach_outside_its_folder(local, bucket):
    (local / "lists").mkdir()
    rows = {"path": ["../b.flac", "../../../b.flac"], "speaker": 1, "task": "smr"}
    pd.DataFrame(rows).to_excel(local / "lists/Manifest.xlsx", index=False)
    entries = read_corpus(upload(local, bucket) + "/lists").entries
    assert entries[0].path.read_bytes() == (local / "b.flac").read_bytes()
    with pytest.raises(FileNotFoundError):
        entries[1].path.read_bytes()


def test_the_clac_release(tmp_path, bucket):
    release = tmp_path / "CLAC-Dataset"
    (release / "rainbow").mkdir(parents=True)
    for name in ("spk2.wav", "spk10.wav", "spk2_transcript.txt"):
        (release / "rainbow" / name).write_text("The rainbow")
    pd.DataFrame({"speakerID": ["spk2"], "gender": "F"}).to_excel(release / "metadata.xlsx")
    rows = read_corpus(upload(tmp_path, bucket)).rows
    pd.testing.assert_frame_equal(rows, read_corpus(tmp_path).rows)


def test_textgrids_and_drawings(local, remote, tmp_path):
    found = []
    for name, corpus in (("disk", local), ("s3", remote)):
        out = tmp_path / name
        assert "gone.wav: the file does not" in run("textgrids", corpus, "-o", out, "--jobs", 1)
        run("draw", f"{corpus}/b.flac", "--kind", "ddk", "-o", out / "b.png")
        found.append({file.relative_to(out): file.read_bytes() for file in out.rglob("*.*")})
    assert len(found[0]) == 4
    assert found[1] == found[0]


def test_scoring_a_corpus_a_table_and_a_recording(local, remote, tmp_path):
    reference = {"speaker": range(200), "task": "ah", "kind": "vowel", "f0_mean_hz": range(200)}
    write_norms(build_norms(pd.DataFrame(reference)), tmp_path / "norms")
    (local / "table.csv").write_text("speaker,task,f0_mean_hz\n1,ah,210\n")
    for name in ("", "/table.csv", "/audio/a.m4a"):
        run("score", upload(local, remote) + name, "--norms", tmp_path / "norms", "-o", tmp_path)
        first = pd.read_csv(tmp_path / "scores.csv").iloc[0]
        assert (first["value"], first["position"]) == (pytest.approx(210, rel=0.005), "above")
    inputs = json.loads((tmp_path / "scores.provenance.json").read_text())["inputs"]
    assert inputs == score(local / "audio/a.m4a", tmp_path / "norms").provenance.inputs


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("{bucket}-not/x", "there is no bucket"),
        ("{bucket}/my corpus/audio", "has no manifest.csv"),
        ("{bucket}/my corpu", "my corpu cannot be read: there is no such object"),
        ("s3://", "names no valid bucket"),
    ],
)
def test_a_wrong_address(bucket, remote, address, message):
    with pytest.raises(SpeechnormsError, match=message):
        read_corpus(address.format(bucket=bucket))


def test_no_credentials(remote, monkeypatch):
    # Taken from the client, since boto3 would look beyond this machine for its own.
    monkeypatch.setattr(s3._client()._request_signer, "_credentials", None)
    with pytest.raises(StorageError, match="no credentials"):
        read_corpus(remote)


def test_no_boto3(bucket, monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore", None)
    with pytest.raises(StorageError, match='pip install "boto3'):
        read_corpus(bucket)


def test_an_output_in_s3_is_refused(remote, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "cannot be written to S3" in run("measure", remote, "--output", f"{remote}/f.csv")


def test_an_outage_stops_the_run_and_fills_no_row(remote, tmp_path, monkeypatch):
    corpus = read_corpus(remote)
    with socket.socket() as deaf, monkeypatch.context() as outage:
        deaf.bind(("127.0.0.1", 0))
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            outage.setenv(name, f"http://127.0.0.1:{deaf.getsockname()[1]}")
        outage.setenv("AWS_MAX_ATTEMPTS", "1")
        with pytest.raises(StorageError, match="run the command again"):
            measured(corpus, tmp_path / "f.csv")
    assert not (tmp_path / "f.csv").exists()
    assert measured(corpus, tmp_path / "f.csv")["f0_mean_hz"].count() == 2


def test_a_download_that_breaks_off_is_repeated(local, remote):
    def cut_short(parsed, **_):
        if cuts:
            parsed["Body"] = StreamingBody(io.BytesIO(cuts.pop()), parsed["ContentLength"])

    path = s3.S3Path.of(remote) / "b.flac"
    s3._client().meta.events.register("after-call.s3.GetObject", cut_short)
    cuts = [b"fLaC"] * 2
    assert path.read_bytes() == (local / "b.flac").read_bytes()
    cuts = [b"fLaC"] * 3
    with pytest.raises(StorageError):
        path.read_bytes()


def test_an_object_that_changes_during_a_run_stops_it(local, remote):
    corpus = read_corpus(remote)
    (local / "b.flac").write_text("another")
    upload(local, remote)
    with pytest.raises(StorageError, match=r"b\.flac cannot be read: it has changed"):
        check_corpus(corpus)
