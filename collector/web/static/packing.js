// Lossless packing of 16-bit samples, which about halves speech. `visiting/chunks.py` unpacks it.
import { Packed } from "./api.js";
import { settings } from "./settings.js";

/** Resolves to the chunk as `Packed`, or to the chunk itself in a browser that cannot compress. */
export async function pack(chunk) {
  const samples = new Int16Array(chunk);
  // Deflate knows only bytes, so it gets all the low bytes of the differences, and then all the high ones.
  const planes = new Uint8Array(chunk.byteLength);
  for (let index = 0, previous = 0; index < samples.length; previous = samples[index++]) {
    const difference = ((samples[index] - previous) << 16) >> 16; // This wraps around at 16 bits.
    const zigzag = (difference << 1) ^ (difference >> 15); // 0, -1, 1, -2 become 0, 1, 2, 3.
    planes[index] = zigzag;
    planes[samples.length + index] = zigzag >> 8;
  }
  try {
    const stream = new Response(planes).body.pipeThrough(new CompressionStream("deflate"));
    const deflated = new Uint8Array(await new Response(stream).arrayBuffer());
    const padded = new Uint8Array(Math.max(deflated.length, Math.ceil(planes.length / settings.maxPackingRatio)));
    padded.set(deflated);
    return new Packed(padded);
  } catch {
    return chunk; // Safari has had CompressionStream since 16.4, and Firefox since 113.
  }
}
