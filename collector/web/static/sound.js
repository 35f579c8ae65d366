// The sound of one take as it arrives: its chunks, its length, and how loud it has been.
import { settings } from "./settings.js";

const VOICE_SECONDS = 0.05; // A shorter sound is a click, such as the mouse's.

export class Sound {
  /** An `upload` gets each chunk, and says how long the next should be. */
  constructor(rate, upload = null) {
    this.rate = rate;
    this.upload = upload;
    this.chunks = [];
    this.levels = []; // the RMS of each block
    this.nSamples = 0;
    this.blockSeconds = 0;
    this.zeroSeconds = 0; // the length of the current digital silence
    this.lags = []; // the clock's time minus the samples' time, at each block
    this.buffer = new Int16Array(Math.min(Math.floor(settings.maxChunkSeconds * rate), settings.maxChunkBytes / 2));
    this.filled = 0;
  }

  get seconds() {
    return this.nSamples / this.rate;
  }

  get level() {
    return Math.max(0, ...this.levels.slice(-6));
  }

  get isDigitalSilence() {
    return this.levels.every((level) => level === 0);
  }

  /**
   * How far the samples fell behind the clock. Blocks arrive in bursts, and only ever late, so
   * the least lag over half a second at each end is the true one.
   */
  get lagSeconds() {
    const n = Math.ceil(0.5 / this.blockSeconds);
    return Math.min(...this.lags.slice(-n)) - Math.min(...this.lags.slice(0, n));
  }

  /** The time in the samples that had arrived at `clockMs`, by the least lag of the blocks around it. */
  secondsAt(clockMs) {
    const distance = (lag, index) => Math.abs(lag + (index + 1) * this.blockSeconds - clockMs / 1000);
    const nearest = Math.min(...this.lags.map(distance));
    return clockMs / 1000 - Math.min(...this.lags.filter((lag, index) => distance(lag, index) < nearest + 0.25));
  }

  add({ pcm, at }) {
    let sum = 0;
    let squares = 0;
    for (const sample of pcm) {
      sum += sample;
      squares += sample * sample;
      this.buffer[this.filled] = sample;
      this.filled += 1;
      if (this.filled === this.buffer.length) this.flush();
    }
    if (this.upload && this.filled >= this.upload.chunkSeconds * this.rate) this.flush();
    const level = Math.sqrt(Math.max(0, squares / pcm.length - (sum / pcm.length) ** 2)) / 32768;
    this.levels.push(level);
    this.nSamples += pcm.length;
    this.blockSeconds = pcm.length / this.rate;
    this.zeroSeconds = level ? 0 : this.zeroSeconds + this.blockSeconds;
    this.lags.push(at / 1000 - this.seconds);
  }

  flush(isLast = false) {
    if (!this.filled) return;
    const chunk = this.buffer.slice(0, this.filled).buffer;
    this.filled = 0;
    this.chunks.push(chunk);
    this.upload?.add(chunk, isLast);
  }

  /** The level that separates the voice from the room's noise, estimated from the sound so far. */
  voiceThreshold() {
    const sorted = Float64Array.from(this.levels).sort();
    const at = (share) => sorted[Math.floor(share * (sorted.length - 1))];
    return Math.max(2.5 * at(0.05), at(0.97) / 20, 2e-4);
  }

  hasVoice(threshold, withinSeconds) {
    const recent = this.levels.slice(-Math.ceil(withinSeconds / this.blockSeconds));
    return recent.filter((level) => level > threshold).length * this.blockSeconds >= VOICE_SECONDS;
  }
}
