"""Reading recordings, and bringing them to the one rate that everything is measured at."""

from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import soxr

from speechnorms.analysis.errors import AudioError

# HNR and other measures shift with the sample rate, so devices compare only at a common one.
RATE_HZ = 16_000
MAX_DURATION_S = 3600

# FFmpeg also opens playlists, which would let a "recording" name other files or URLs.
_CONTAINERS = "wav,w64,flac,mp3,ogg,mov,matroska,aiff,aac,caf,au,nistsphere,asf,amr"


@dataclass(frozen=True, kw_only=True)
class Recording:
    samples: np.ndarray  # mono float32, full scale is 1
    rate_hz: int
    codec: str = "pcm"

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.rate_hz


def read_audio(path: Path | str) -> Recording:
    """Decode WAV, FLAC, MP3, Ogg, M4A or WebM at its own rate, averaging the channels."""
    try:
        with (
            Path(path).open("rb") as file,
            av.open(file, "r", container_options={"format_whitelist": _CONTAINERS}) as container,
        ):
            return _decode(container)
    except FileNotFoundError:
        raise AudioError("the file does not exist; correct its path") from None
    except av.FFmpegError as error:
        raise AudioError(
            f"not readable as audio ({error.strerror}); save it again as WAV or FLAC"
        ) from None
    except OSError as error:
        raise AudioError(f"the file cannot be opened ({error.strerror})") from None


def _decode(container: av.container.InputContainer) -> Recording:
    if not container.streams.audio:
        raise AudioError("the file holds no sound track; replace it")
    stream = container.streams.audio[0]
    to_float = av.AudioResampler(format="flt")
    blocks, n_samples, rate_hz = [], 0, 0
    for packed in container.decode(stream):
        for frame in to_float.resample(packed):
            blocks.append(frame.to_ndarray().reshape(frame.samples, -1).mean(axis=1))
            n_samples, rate_hz = n_samples + frame.samples, frame.sample_rate
        if n_samples > MAX_DURATION_S * rate_hz:
            raise AudioError(f"longer than {MAX_DURATION_S // 60} minutes; split it by task")
    if not n_samples:
        raise AudioError("the file holds no samples; replace it")
    samples = np.concatenate(blocks)
    if not np.isfinite(samples).all():
        raise AudioError("the file holds samples that are not numbers; save it again")
    return Recording(samples=samples, rate_hz=rate_hz, codec=stream.codec_context.name)


def resample(samples: np.ndarray, rate_hz: int, to_hz: int = RATE_HZ) -> np.ndarray:
    return samples if rate_hz == to_hz else soxr.resample(samples, rate_hz, to_hz)
