from .engines import EngineRecogniser as EngineRecogniser
from .recogniser import ExcerptRecogniser as ExcerptRecogniser
from .recogniser import Recogniser as Recogniser
from .recogniser import RecogniserError as RecogniserError
from .recogniser import TextScorer as TextScorer
from .whisper import WhisperRecogniser as WhisperRecogniser
