import gc
import math
import os
import socket

import pytest
from hypothesis import settings

from tests import servers

# A busy machine would otherwise put lines of progress into the output that tests read.
os.environ["TQDM_DISABLE"] = "1"
# No server measures its visits in the background, unless a test is about that.
os.environ["SPEECHNORMS_NO_MEASURE"] = "1"
# Idle threads of OpenMP and OpenBLAS would spin, and so take the cores from other tests.
os.environ.update(OMP_WAIT_POLICY="PASSIVE", OPENBLAS_THREAD_TIMEOUT="4")

# These start first, or one process would end on them while the others stand idle.
LONGEST_FILES = ("test_firefox.py", "test_whole_visit.py", "test_installed.py", "test_commands.py")

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "both_modes: on SQLite and disk, and on PostgreSQL and S3")
    config.addinivalue_line("markers", "only_mode(mode): in the local or the shared mode alone")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Start the last half of the processes on browser tests, which mostly wait for sound.

    xdist gives each process one slice of this list. The others then keep the cores busy from the
    start, and few of them are at work while a browser records.
    """
    n_processes = getattr(config, "workerinput", {}).get("workercount", 1)
    n_tests, waiting = len(items), range(n_processes // 2, n_processes)
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)
    in_browser = [item for item in items if item.path.parent.name == "browser"]
    items[:] = [item for item in items if item.path.parent.name != "browser"]
    for turn, process in enumerate(waiting):
        start = math.ceil(n_tests * process / n_processes)
        items[start:start] = in_browser[turn :: len(waiting)]


def pytest_collection():
    gc.disable()  # Imports make many objects and little garbage.


def pytest_collection_finish():
    """Keep each garbage collection from walking every library that the tests have imported."""
    gc.freeze()
    gc.enable()
    gc.set_threshold(100_000, 50)


def pytest_unconfigure():
    gc.freeze()  # Python's collections at exit would take seconds.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With SPEECHNORMS_NO_SKIPS set, as in CI, a skipped test fails."""
    report = yield
    if report.skipped and os.environ.get("SPEECHNORMS_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped here: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def whisper():
    from speechnorms.analysis.transcribe import RecogniserError, WhisperRecogniser

    recogniser = WhisperRecogniser(workers=2)
    try:
        recogniser.warm_up()
    except RecogniserError as error:
        pytest.skip(f"needs the Whisper model: {error}")
    return recogniser


@pytest.fixture(scope="session", autouse=True)
def _no_real_deployment():
    """Whatever the shell has set, no test reaches a real study, bucket or AWS account."""
    ours = [f"SPEECHNORMS_{name}" for name in ("STUDY", "DATABASE_URL", "STORAGE_URL", "SECRET")]
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and refuses every connection
        for name in list(os.environ):
            if name in ours or name.startswith("AWS_"):
                patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "dummy")
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
            patch.setenv(name, os.devnull)
        yield


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    yield from _or_skip(servers.postgres(tmp_path_factory.mktemp("postgres")))


@pytest.fixture(scope="session")
def s3_server():
    yield from _or_skip(servers.s3())


def _or_skip(starting):
    try:
        with starting as server:
            yield server
    except servers.Absent as error:
        pytest.skip(str(error))
