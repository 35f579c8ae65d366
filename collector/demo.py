"""The whole path, from simulated speakers at a real server to a norms report."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.features import measure_corpus
from speechnorms.analysis.norms import build_norms
from speechnorms.analysis.norms.folder import REPORT, write_norms
from speechnorms.analysis.transcribe.whisper import DEFAULT_MODEL as LIVE_MODEL
from speechnorms.collector.export import export_corpus
from speechnorms.collector.rehearsal.crowd import rehearse
from speechnorms.collector.serving.server import Server
from speechnorms.collector.store.database import db
from speechnorms.collector.study import create_study
from speechnorms.collector.visiting.visits import count_simulated

_MARK = "made-by-demo"


@contextmanager
def demo(
    folder: Path, *, speakers: int = 80, port: int = 8000, tell: Callable[[str], None] = print
) -> Iterator[tuple[Server, Path]]:
    """Yield the running server and the report. Run again, it keeps the takes that it has."""
    if not (folder / _MARK).exists():
        if folder.exists() and any(folder.iterdir()):
            raise SpeechnormsError(f"{folder} holds other files. Name a new folder for the demo.")
        create_study(folder / "study", template="quick")
        (folder / _MARK).touch()
    study, corpus, features = folder / "study", folder / "corpus", folder / "features.csv"
    with Server(study, port=port) as server:
        tell("1. Loading the recogniser. The first time, this downloads 150 MB.")
        server.recogniser_ready.wait()
        with server.app.app_context():
            n_done = count_simulated(db.session())
        tell(f"2. Sending {max(0, speakers - n_done)} simulated speakers through {server.url}")
        if speakers > n_done:
            n_more = speakers - n_done
            crowd = rehearse(
                study, server.url, speakers=n_more, fast=True, at_once=3, first_seed=n_done
            )
            if crowd.errors:
                raise SpeechnormsError("\n".join(crowd.errors))
        tell(f"3. speechnorms export {study} -o {corpus} --include-rehearsal")
        export_corpus(study, corpus, include_rehearsal=True)
        tell(f"4. speechnorms measure {corpus} -o {features} --model {LIVE_MODEL}")
        measure_corpus(corpus, features, model=LIVE_MODEL)
        tell(f"5. speechnorms norms {features} -o {folder / 'norms'}")
        write_norms(build_norms(features), folder / "norms")
        yield server, folder / "norms" / REPORT
