"""Waiting, in a program of the researcher's, for the results that a server owes."""

import time
from pathlib import Path

from sqlalchemy import select

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.models import OWN_NORMS, Result, Speaker
from speechnorms.collector.results.reports import report_status
from speechnorms.collector.retraction import retract
from speechnorms.collector.runtime import open_study

_POLL_S = 0.5


def wait_for_results(folder: Path | str, *, timeout_s: float = 3600) -> None:
    """Wait until a study's server has made the norms and every patient's report that it owes.

    Raises SpeechnormsError if one of them failed, or after `timeout_s`.

    Examples
    --------
    >>> wait_for_results("my-study", timeout_s=600)
    """
    give_up_at_s = time.monotonic() + timeout_s
    with open_study(folder) as (session, _):
        while True:
            retract(session)
            norms = session.get(Result, OWN_NORMS, populate_existing=True)
            if norms and norms.error:
                raise SpeechnormsError(f"The norms could not be made. {norms.error}")
            patients = session.scalars(select(Speaker.pseudonym).where(Speaker.is_patient)).all()
            statuses = {name: report_status(session, name) for name in patients}
            is_owed = norms and norms.is_owed
            session.rollback()
            if not (is_owed or any(each.state == "under_way" for each in statuses.values())):
                break
            if time.monotonic() > give_up_at_s:
                raise SpeechnormsError(
                    f"The results of {folder} are still owed after {timeout_s:g} s. Check that "
                    "the study is being served, or give a longer `timeout_s`."
                )
            time.sleep(_POLL_S)
    for name, status in statuses.items():
        if status.state == "failed":
            raise SpeechnormsError(f"The report of {name} could not be made. {status.message}")
