"""The database's tables, in a module for each concern."""

from speechnorms.collector.models.base import Base, now
from speechnorms.collector.models.collecting import (
    REPEATED_TAKE_IDS,
    Chunk,
    Consent,
    Duplicate,
    Invitation,
    LoneDuplicate,
    Presentation,
    Scale,
    Speaker,
    Stimulus,
    Take,
    Token,
    Visit,
    next_position,
)
from speechnorms.collector.models.deployment import (
    DashboardSession,
    Deployment,
    EarlierLink,
    RetiredSecret,
)
from speechnorms.collector.models.exports import (
    ExportedVisit,
    ExportRecord,
    TaskVersion,
    Withdrawal,
)
from speechnorms.collector.models.fingerprints import Fingerprint, Mark
from speechnorms.collector.models.paying import WORK, Invitee, Payment, Posting, Restore, Submission
from speechnorms.collector.models.results import (
    IMPORTED_NORMS,
    OWN_NORMS,
    WORDS_PREFIX,
    Measurement,
    Result,
    ResultFile,
)
from speechnorms.collector.models.voiceprints import VoiceDoubt, VoicePair, Voiceprint

__all__ = [
    "IMPORTED_NORMS",
    "OWN_NORMS",
    "REPEATED_TAKE_IDS",
    "WORDS_PREFIX",
    "WORK",
    "Base",
    "Chunk",
    "Consent",
    "DashboardSession",
    "Deployment",
    "Duplicate",
    "EarlierLink",
    "ExportRecord",
    "ExportedVisit",
    "Fingerprint",
    "Invitation",
    "Invitee",
    "LoneDuplicate",
    "Mark",
    "Measurement",
    "Payment",
    "Posting",
    "Presentation",
    "Restore",
    "Result",
    "ResultFile",
    "RetiredSecret",
    "Scale",
    "Speaker",
    "Stimulus",
    "Submission",
    "Take",
    "TaskVersion",
    "Token",
    "Visit",
    "VoiceDoubt",
    "VoicePair",
    "Voiceprint",
    "Withdrawal",
    "next_position",
    "now",
]
