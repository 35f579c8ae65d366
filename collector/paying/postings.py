"""A study's published postings, and the platforms that they are on."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector import recruiters
from speechnorms.collector.models import Posting
from speechnorms.collector.recruiters.platform import Platform


def launched(session: Session) -> list[tuple[Posting, str, Platform]]:
    """Each posting that a platform knows of, with its ID there. Oldest first."""
    postings = session.scalars(select(Posting).order_by(Posting.wave, Posting.quota)).all()
    platforms = {name: recruiters.connect(name) for name in {p.platform for p in postings}}
    found = [(p, p.remote_id, platforms[p.platform]) for p in postings if p.remote_id]
    if not found:
        raise SpeechnormsError("This study has not been launched. Run `speechnorms launch` first.")
    return found
