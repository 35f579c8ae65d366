import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from speechnorms.analysis.audio import resample
from speechnorms.analysis.features.quality import quality_features
from tests.signals import RATE_HZ, noise, phrases, silence, vowel


def measured(samples, rate_hz=RATE_HZ, kind="reading"):
    return quality_features(samples.astype(np.float32), rate_hz, kind=kind)


def in_16_bits(samples):
    return np.round(samples * 2**15) / 2**15


@given(st.floats(8, 60), st.floats(0.01, 1))
def test_snr_at_any_gain(snr_db, gain):
    values = measured(gain * phrases([0.5], snr_db=snr_db)).values
    assert values["snr_db"] == pytest.approx(snr_db, abs=0.7)


def test_snr_needs_a_background():
    assert "too little" in measured(vowel(2, hnr_db=20), kind="vowel").missing["snr_db"]
    padded = np.concatenate([silence(1), vowel(2, hnr_db=20), silence(1)])
    assert "digital silence" in measured(padded, kind="vowel").missing["snr_db"]


def test_padding_is_not_taken_for_the_room():
    padded = np.concatenate([silence(5), phrases([0.5], snr_db=25)])
    assert measured(padded).values["snr_db"] == pytest.approx(25, abs=0.7)


@pytest.mark.parametrize("later_gain", [1, 0.2])
@pytest.mark.parametrize("clipped_pct", [2, 10, 30])
def test_clipping(clipped_pct, later_gain):
    voice = vowel(2, jitter_pct=0.5, hnr_db=30)
    clipped = np.clip(voice / np.percentile(np.abs(voice), 100 - clipped_pct), -1, 1)
    assert measured(later_gain * clipped).values["clipped_pct"] == pytest.approx(
        clipped_pct,
        abs=1.5,  # near full scale, the last 5% of the height count as the top
    )


@pytest.mark.parametrize("rate_hz", [8000, 48_000])
def test_a_clean_vowel_has_no_fault(rate_hz):
    voice = in_16_bits(vowel(3, f0_hz=85, jitter_pct=0.5, hnr_db=35, rate_hz=rate_hz))
    values = measured(voice, rate_hz, "vowel").values
    assert values.pop("bandwidth_hz") == rate_hz / 2
    assert values == {"clipped_pct": 0, "dropout_count": 0, "dropout_time_s": 0, "fade_db": 0}


def test_a_hum_around_a_vowel_is_noise_and_not_its_fading_end():
    voice = np.pad(vowel(3, f0_hz=220, hnr_db=35), 16_000)
    hum = vowel(5, f0_hz=120, hnr_db=20)[: len(voice)]
    hum *= voice[16_000:-16_000].std() / hum.std() / 10 ** (15 / 20)
    assert measured(voice + hum, 16_000, "vowel").values["snr_db"] == pytest.approx(15, abs=3)


@pytest.mark.parametrize("line_rate_hz", [8000, 11_025, 16_000, 32_000])
def test_the_bandwidth_of_a_line_stored_at_a_higher_rate(line_rate_hz):
    line = vowel(2, hnr_db=25, rate_hz=line_rate_hz)
    stored = in_16_bits(resample(line, line_rate_hz, 48_000))
    assert measured(stored, 48_000).values["bandwidth_hz"] == pytest.approx(
        line_rate_hz / 2, rel=0.05
    )


@pytest.mark.parametrize("gain", [1, 0.01])
def test_a_steep_natural_slope_is_no_band_limit(gain):
    dull = signal.sosfilt(
        signal.butter(4, 2500, fs=48_000, output="sos"), vowel(2, hnr_db=30, rate_hz=48_000)
    )
    assert measured(in_16_bits(gain * dull), 48_000).values["bandwidth_hz"] == 24_000


@pytest.mark.parametrize("rate_hz", [16_000, 48_000])
def test_dropouts(rate_hz):
    quiet = silence(0.5, rate_hz=rate_hz)
    samples = np.concatenate([quiet, vowel(3, hnr_db=25, rate_hz=rate_hz), quiet])
    gaps_s = {1.0001: 128 / 48_000, 1.7: 0.02, 2.5: 0.3}
    for start_s, length_s in gaps_s.items():
        samples[round(start_s * rate_hz) : round((start_s + length_s) * rate_hz)] = 0
    values = measured(samples, rate_hz).values
    assert values["dropout_count"] == 3
    assert values["dropout_time_s"] == pytest.approx(sum(gaps_s.values()), abs=0.002)


def test_gated_pauses_are_no_dropouts():
    word = vowel(0.5, hnr_db=30) * np.hanning(RATE_HZ // 2)
    samples = in_16_bits(np.concatenate([word, silence(0.3), word, silence(0.3), word]))
    assert measured(samples).values["dropout_count"] == 0


@pytest.mark.parametrize(
    ("times_s", "gains_db", "fade_db"),
    [([0, 2, 2.5, 8], [0, 0, -25, -25], 25), ([0, 8], [0, -15], 0), ([0, 4, 4.1], [0, 0, -90], 0)],
)
def test_fade(times_s, gains_db, fade_db):
    gain_db = np.interp(np.arange(8 * RATE_HZ) / RATE_HZ, times_s, gains_db)
    samples = vowel(8, jitter_pct=0.5) * 10 ** (gain_db / 20) + noise(8, rms=1e-4)
    assert measured(samples, kind="vowel").values["fade_db"] == pytest.approx(fade_db, abs=1)


@pytest.mark.parametrize("samples", [silence(0), silence(1), noise(0.01)])
def test_an_empty_recording_gives_reasons(samples):
    result = measured(samples, kind="vowel")
    assert not result.values
    assert "silent" in result.missing["clipped_pct"]


def test_the_drop_above_the_last_formant_is_no_band_limit():
    voice = vowel(2, hnr_db=10)
    gain_db = np.interp(np.fft.rfftfreq(len(voice), 1 / RATE_HZ), [5400, 5800], [0, -28])
    shaped = np.fft.irfft(np.fft.rfft(voice) * 10 ** (gain_db / 20))
    assert measured(shaped).values["bandwidth_hz"] == 8000


def test_a_voice_that_fails_into_breath_is_not_a_noisy_room():
    voice, breath = vowel(2, hnr_db=10), noise(1.5, rms=0.012)
    assert "voice that fails" in measured(np.r_[voice, breath], kind="vowel").missing["snr_db"]
    after_quiet = measured(np.r_[noise(0.5, rms=0.001), voice, breath], kind="vowel")
    assert after_quiet.values["snr_db"] > 35  # The breath is 19 dB down, and the room 40.
    after_noise = measured(np.r_[breath[:8000], voice, breath], kind="vowel")
    assert after_noise.values["snr_db"] == pytest.approx(19, abs=1.5)


def test_total_snr_counts_rumble_and_passing_sounds_but_not_one_bang():
    def ratios_db(added):
        found = measured(speech + added).values
        return found["snr_db"], found["total_snr_db"]

    speech = phrases([3, 3], snr_db=50)
    times_s, rms = np.arange(len(speech)) / RATE_HZ, speech[abs(speech) > 0.01].std()
    assert ratios_db(0.1) == pytest.approx((50, 50), abs=3)  # An offset is no noise.
    snr_db, total_db = ratios_db(0.1 * rms * np.sqrt(2) * np.sin(2 * np.pi * 30 * times_s))
    assert snr_db > 45
    assert total_db == pytest.approx(20, abs=3)
    clatter = noise(len(speech) / RATE_HZ, rms=rms / 4)
    snr_db, total_db = ratios_db(clatter * (times_s % 0.5 < 0.05))
    assert snr_db > 45 > 26 > total_db
    assert ratios_db(4 * clatter * (abs(times_s - 3) < 0.025))[1] > 30


def syllables(hnr_db=30):
    syllable = np.r_[vowel(0.15, hnr_db=hnr_db, jitter_pct=1), silence(0.2)]
    return np.r_[silence(0.5), np.tile(syllable, 12), silence(1)]


@pytest.mark.parametrize("hnr_db", [30, 0])
def test_decay_time_follows_the_room_and_not_the_hoarseness(hnr_db):
    dry = syllables(hnr_db) + noise(5.7, rms=0.0003)
    found = [measured(dry).values["decay_time_s"]]
    for time_s in (0.25, 1):
        room = noise(time_s, rms=0.02) * np.logspace(0, -3, round(time_s * RATE_HZ))
        found.append(measured(signal.fftconvolve(dry, room)).values["decay_time_s"])
    assert found[0] < 0.06 < 0.12 < found[1] < found[2]


@given(st.floats(0.001, 1))
def test_decay_time_at_any_gain(gain):
    samples = syllables() + noise(5.7, rms=0.001)
    expected = measured(samples).values["decay_time_s"]
    assert measured(gain * samples).values["decay_time_s"] == pytest.approx(expected, rel=0.01)


def test_decay_time_needs_speech():
    of_vowel = measured(vowel(2), kind="vowel")
    assert "decay_time_s" not in of_vowel.values | of_vowel.missing
    assert "too little" in measured(noise(3)).missing["decay_time_s"]
