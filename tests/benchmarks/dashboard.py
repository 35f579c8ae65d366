"""How long each dashboard page takes at 5,000 speakers: `python -m tests.benchmarks.dashboard`.

The rows are inserted in bulk and have no audio. Pages are asked for in process, without a network.
"""

import tempfile
import time
from pathlib import Path
from statistics import median

from sqlalchemy import func, select

from speechnorms.collector.models import Take
from speechnorms.collector.store.database import db
from speechnorms.collector.study import create_study, load_study
from speechnorms.collector.web import create_app
from speechnorms.collector.web.dashboard import sign_in_path
from tests.collector.filled_study import QUOTAS, fill

N_SPEAKERS = 5000
N_RUNS = 7


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = create_study(Path(scratch) / "study").folder
        with (folder / "study.toml").open("a", encoding="utf-8") as file:
            file.write(QUOTAS)
        study, app = load_study(folder), create_app(folder)
        with app.app_context():
            fill(db.session(), study, N_SPEAKERS)
            n_takes, visit = db.session.execute(select(func.count(), func.min(Take.visit_id))).one()
        print(f"{N_SPEAKERS} speakers, {len(study.tasks)} tasks, {n_takes} takes; {N_RUNS} runs")
        print(f"{'page':32}{'median CPU ms':>15}{'most CPU ms':>15}{'median wall ms':>16}")
        client = app.test_client()
        client.get(sign_in_path(app))
        for page in (
            *("", "refusals", "review", "review?search=K0004999", "submissions"),
            *(f"visits/{visit}", f"visits/{visit}/next", "study", "corpus", "norms"),
        ):
            cpu_ms, wall_ms = zip(*(timed(client, page) for _ in range(N_RUNS)), strict=True)
            print(f"/{page:31}{median(cpu_ms):15.0f}{max(cpu_ms):15.0f}{median(wall_ms):16.0f}")
        with app.app_context():
            db.engine.dispose()


def timed(client, page):
    cpu_s, wall_s = time.process_time(), time.perf_counter()
    response = client.get(f"/dashboard/{page}")
    assert response.status_code == 200 or "/visits/" in response.location
    return 1000 * (time.process_time() - cpu_s), 1000 * (time.perf_counter() - wall_s)


if __name__ == "__main__":
    main()
