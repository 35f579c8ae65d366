// One take on its way to the server: streamed while it is spoken, and kept until acknowledged.
import { RequestRefused, call, touch } from "./api.js";
import * as outbox from "./outbox.js";
import { pack } from "./packing.js";
import { settings } from "./settings.js";
import { hex, randomHex } from "./token.js";

// Long chunks cost the server less, and short ones leave less to send at Stop. So a chunk is as
// long as the link can deliver in this time.
const CHUNK_CALL_MS = 150;
const MAX_UNANSWERED = 2; // With two, the chunk that Stop cuts need not wait for the one before it.

let linkSeconds = settings.minChunkSeconds; // the sound that the link delivers in CHUNK_CALL_MS

/** Packing costs the server time, so a fast link goes without. */
const forLink = (chunk) => (linkSeconds < settings.maxChunkSeconds ? pack(chunk) : chunk);

export const newId = () => randomHex(16).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");

export class Upload {
  static begin(token, { key: task, stimulus, item, trial }, { id = newId(), ...details }) {
    const upload = new Upload({ key: id, id, token, task, stimulus, item, trial, ...details, startedAt: Date.now() }, []);
    upload.sendSoon(); // The take is opened now, since a short one has no chunk before Stop.
    return upload;
  }

  constructor(take, chunks) {
    this.take = take;
    this.chunks = chunks;
    this.nSent = null; // It is unknown until the server is asked.
    this.calls = []; // those of the chunks sent since then
    this.minChunkSeconds = settings.minChunkSeconds; // A crowded server asks for more.
    this.saving = Promise.resolve();
    this.sending = Promise.resolve();
    this.isKept = true; // whether the outbox holds all of it
    this.onRetry = null;
  }

  get chunkSeconds() {
    return Math.max(linkSeconds, this.minChunkSeconds);
  }

  /** The last chunk is held back, to go with the call that ends the take. */
  add(chunk, isLast) {
    this.chunks.push(chunk);
    this.take.nChunks = this.chunks.length;
    this.save(this.chunks.length - 1, chunk);
    if (!isLast) this.sendSoon();
  }

  /** From here on the take counts as finished, and is sent even if the page is closed first. */
  markStopped(lagSeconds) {
    Object.assign(this.take, { stopped: true, lagSeconds });
    this.save();
  }

  /** Resolves to the server's `{ verdict, visit }`. */
  async finish() {
    const ending = await this.ending();
    await this.sending;
    for (let attempt = 1; ; attempt += 1) {
      try {
        await this.send(this.chunks.length - 1);
        const reply = await this.end(ending);
        this.onRetry = null;
        outbox.remove(this.take);
        return reply;
      } catch (error) {
        if (error.code === "no_takes_left") outbox.remove(this.take);
        const isRecoverable = error instanceof RequestRefused && ["not_open", "incomplete", "conflict"].includes(error.code);
        if (!isRecoverable || attempt === 4) throw error;
        await Promise.allSettled(this.calls);
        if (error.code === "conflict") {
          this.take.id = newId();
          this.save();
        }
        this.nSent = null;
      }
    }
  }

  discard() {
    this.chunks = [];
    outbox.remove(this.take);
  }

  save(number, chunk) {
    this.saving = outbox.save(this.take, number, chunk).then((key) => (this.isKept &&= Boolean(key)));
  }

  sendSoon() {
    const count = this.chunks.length;
    // A refusal is ignored here, since finish() meets it again and handles it.
    this.sending = this.sending.then(() => this.send(count)).catch(() => {});
  }

  /** Resolves once the first `count` chunks are on their way. */
  async send(count) {
    if (this.nSent === null) await this.open();
    while (this.nSent < Math.min(count, this.chunks.length)) {
      const chunk = this.chunks[this.nSent];
      const body = await this.bodyOf(chunk);
      await this.calls[this.calls.length - MAX_UNANSWERED];
      const sent = this.putChunk(this.nSent, body, chunk.byteLength / 2 / this.take.rate);
      sent.catch(() => {}); // The refusal is met by whoever waits for this call.
      this.calls.push(sent);
      this.nSent += 1;
    }
  }

  async open() {
    const { stimulus, item, trial, rate, capture, presentedSeconds } = this.take;
    const reply = await this.put("", { stimulus, item, trial, rate_hz: rate, capture, touch, presented_s: presentedSeconds });
    Object.assign(this, { nSent: reply.n_chunks, minChunkSeconds: reply.min_chunk_s, calls: [] });
  }

  async bodyOf(chunk) {
    const body = await forLink(chunk);
    await this.saving; // The server must never hold sound that a reloaded page would not know of.
    return body;
  }

  async putChunk(number, body, seconds) {
    const startMs = performance.now();
    await this.put(`/chunks/${number}`, body);
    // A shorter chunk tells of the link's latency, and not of its speed.
    if (seconds >= settings.minChunkSeconds) linkSeconds = (seconds * CHUNK_CALL_MS) / (performance.now() - startMs);
  }

  /** Resolves to the query and the body of the call that ends the take. */
  async ending() {
    const sound = new Uint8Array(this.chunks.reduce((size, chunk) => size + chunk.byteLength, 0));
    this.chunks.reduce((at, chunk) => (sound.set(new Uint8Array(chunk), at), at + chunk.byteLength), 0);
    const [digest, body] = await Promise.all([crypto.subtle.digest("SHA-256", sound), this.bodyOf(this.chunks[this.chunks.length - 1])]);
    const query = new URLSearchParams({
      n_chunks: this.chunks.length,
      sha256: hex(new Uint8Array(digest)),
      clock_s: Math.max(0, sound.length / 2 / this.take.rate + this.take.lagSeconds),
    });
    if (Number.isFinite(this.take.cueSeconds)) query.set("cue_s", this.take.cueSeconds);
    return { query, body };
  }

  /** This saves a round trip by waiting for the chunks on their way only if it has overtaken one. */
  async end({ query, body }) {
    try {
      return await this.put(`/end?${query}`, body);
    } catch (error) {
      if (error.code !== "incomplete") throw error;
      await Promise.all(this.calls);
      return this.put(`/end?${query}`, body);
    }
  }

  put(path, body) {
    const onRetry = () => this.onRetry?.();
    return call(this.take.token, "PUT", `takes/${this.take.id}${path}`, { body, onRetry });
  }
}
