"""What the environment may say, and how a mistake in it is refused."""

import os
import shutil
import traceback

import pytest

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.runtime import open_study
from speechnorms.collector.store import environment
from speechnorms.collector.store.environment import DATABASE_URL, SECRET, STORAGE_URL, STUDY
from speechnorms.collector.study import create_study
from tests.servers import free_port

pytestmark = pytest.mark.only_mode("shared")


def refusal(folder):
    with pytest.raises(SpeechnormsError) as error, open_study(folder):
        pass
    assert "hunter" not in "".join(traceback.format_exception(error.value))
    return str(error.value)


@pytest.mark.only_mode("local")
def test_a_secret_alone_replaces_the_study_s_own(study, monkeypatch):
    (study.data_folder / "secret").unlink()
    monkeypatch.setenv(SECRET, "s" * 32)
    with open_study(study.folder) as (_, runtime):
        assert (runtime.secret, runtime.is_shared) == ("s" * 32, False)
    assert not (study.data_folder / "secret").exists()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        *((name, "", f"also needs {name}.") for name in environment.VARIABLES),
        (SECRET, "hunter2", "at least 32 characters"),
        (SECRET, "hunter2" * 5, "not the secret that this database"),
        (DATABASE_URL, "mysql://me:hunter2@127.0.0.1/study", "must look like"),
        (DATABASE_URL, "host=127.0.0.1 password=hunter2", "must look like"),
        (DATABASE_URL, "postgresql://me:hunter2/study", "must look like"),
        (DATABASE_URL, "postgresql://me:a@hunter2@127.0.0.1/study", "%40"),
        (DATABASE_URL, "postgres://me:hunter2@127.0.0.1:{port}/study", "study cannot be opened"),
        (STORAGE_URL, "s3://me:hunter2@bucket/takes", "must look like"),
        (STORAGE_URL, "s3://another/takes", "This database's takes are in s3://bucket-"),
        ("AWS_ENDPOINT_URL", "hunter2", "AWS_ENDPOINT_URL must look like"),
    ],
)
def test_a_mistake_is_named_and_no_password_shown(study, monkeypatch, name, value, message):
    with open_study(study.folder):
        pass
    monkeypatch.setenv(name, value.format(port=free_port()))
    assert message in refusal(study.folder)


def test_a_misspelt_bucket_is_refused_and_not_remembered(study, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv(STORAGE_URL, "s3://misspelt/takes")
        assert "s3://misspelt/takes/ cannot be listed" in refusal(study.folder)
    with open_study(study.folder) as (_, runtime):
        runtime.storage.check()


def test_the_same_places_may_be_written_in_other_ways(study, monkeypatch):
    with open_study(study.folder) as (_, runtime):
        runtime.storage.put("v/t.flac", b"sound")
    monkeypatch.chdir(study.folder)
    monkeypatch.setenv(STUDY, ".")
    monkeypatch.setenv(STORAGE_URL, f"{os.environ[STORAGE_URL]}/\n")
    monkeypatch.setenv(DATABASE_URL, os.environ[DATABASE_URL].replace("postgresql", "postgres"))
    with open_study(study.folder) as (_, runtime):
        assert runtime.storage.get("v/t.flac") == b"sound"


def test_studies_cannot_mix(study, tmp_path):
    assert "belong to" in refusal(create_study(tmp_path / "other").folder)
    (study.data_folder / "study.db").touch()
    assert "speechnorms backup" in refusal(study.folder)


def test_a_missing_extra_is_one_line(study, monkeypatch):
    monkeypatch.setattr(environment, "find_spec", lambda name: name != "psycopg")
    assert all(name in refusal(study.folder) for name in ('pip install "boto3', '"psycopg[binary]'))


def test_the_secret_can_be_changed_on_purpose(study, monkeypatch):
    shutil.rmtree(study.data_folder)
    with open_study(study.folder) as (session, _):
        session.connection().exec_driver_sql("UPDATE deployment SET secret_digest = NULL")
        session.commit()
    old = os.environ[SECRET]
    monkeypatch.setenv(SECRET, "n" * 32)
    with open_study(study.folder):
        monkeypatch.setenv(SECRET, old)
    assert "not the secret" in refusal(study.folder)
