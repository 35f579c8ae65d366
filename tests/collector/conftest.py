import copy
import os
import shutil
import tempfile
from functools import cache

import pytest
from flask import Flask
from sqlalchemy import URL, make_url

from speechnorms.collector.runtime import open_study
from speechnorms.collector.serving.server import Server
from speechnorms.collector.store import database
from speechnorms.collector.store import s3 as s3_storage
from speechnorms.collector.study import create_study
from speechnorms.collector.study.data_folder import DATABASE_FILE
from tests.servers import shared_environ


def pytest_generate_tests(metafunc):
    if "mode" in metafunc.fixturenames:
        if only := metafunc.definition.get_closest_marker("only_mode"):
            metafunc.parametrize("mode", only.args, indirect=True)
        elif metafunc.definition.get_closest_marker("both_modes"):
            metafunc.parametrize("mode", ["local", "shared"], indirect=True)


@pytest.fixture(scope="session")
def whisper(whisper):
    """The real Whisper, with its answers cached, since many tests send the same take."""
    cached = copy.copy(whisper)
    for name in ("transcribe", "support", "transcribe_excerpt", "support_excerpt"):
        setattr(cached, name, cache_by_sound(getattr(whisper, name)))
    return cached


def cache_by_sound(method):
    answers = {}

    def cached(samples, *arguments, **options):
        key = (samples.dtype, samples.tobytes(), *arguments, *options.items())
        if key not in answers:
            answers[key] = method(samples, *arguments, **options)
        return answers[key]

    return cached


def migrate(url):
    app = Flask(__name__)
    database.connect(app, url)
    with app.app_context():
        database.disconnect()


@pytest.fixture(scope="session")
def migrated_database(postgres_server):
    """The URL of a database with empty tables. Copying it is quicker than migrating."""
    url = postgres_server.new_database()
    migrate(make_url(url).set(drivername="postgresql+psycopg"))
    return url


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    """A SQLite database with empty tables. Copying it is quicker than migrating."""
    path = tmp_path_factory.mktemp("migrated") / DATABASE_FILE
    migrate(URL.create("sqlite", database=str(path)))
    return path


def reuse_s3_clients(patch):
    """Make one S3 client for each set of AWS variables, not one each time a study is opened."""
    new_session, sessions = s3_storage._session, {}

    def session():
        key = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
        if key not in sessions:
            sessions[key] = made = new_session()
            made.create_client = cache(made.create_client)
        return sessions[key]

    patch.setattr(s3_storage, "_session", session)


@pytest.fixture
def mode(request, tmp_path):
    """Where the study in `tmp_path / "study"` keeps its data: "local" or "shared"."""
    if getattr(request, "param", "local") == "local":
        yield "local"
        return
    postgres, s3 = map(request.getfixturevalue, ("postgres_server", "s3_server"))
    url = postgres.new_database(like=request.getfixturevalue("migrated_database"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in shared_environ(tmp_path / "study", url, s3).items():
            patch.setenv(name, value)
        patch.setattr(tempfile, "tempdir", str(tmp_path))
        reuse_s3_clients(patch)
        yield "shared"
    postgres.drop_database(url)


@pytest.fixture
def new_study(tmp_path, mode):
    """The quick study as `init` leaves it, without a SQLite database."""
    return create_study(tmp_path / "study", template="quick")


@pytest.fixture
def study(new_study, mode, migrated_file):
    """The quick study, with empty tables."""
    if mode == "local":
        shutil.copy(migrated_file, new_study.data_folder)
    return new_study


@pytest.fixture
def place(study):
    """The study's session and storage, with no server running."""
    with open_study(study.folder) as (session, runtime):
        yield session, runtime.storage


@pytest.fixture
def server(study, whisper):
    with Server(study.folder, port=0, recogniser=whisper) as server:
        yield server
