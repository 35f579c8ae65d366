"""Words from sound: Whisper on this machine, or an outside engine where a study asks for one."""

from speechnorms.analysis.transcribe.engines import EngineRecogniser
from speechnorms.analysis.transcribe.recogniser import Recogniser, RecogniserError, Weigher
from speechnorms.analysis.transcribe.whisper import WhisperRecogniser

__all__ = ["EngineRecogniser", "Recogniser", "RecogniserError", "Weigher", "WhisperRecogniser"]
