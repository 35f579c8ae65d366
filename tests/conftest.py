import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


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
