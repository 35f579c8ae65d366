// Takes kept in this browser until the server acknowledges them.
//
// Where IndexedDB is blocked, full or stuck, these calls do nothing, and a take is safe for as
// long as the page stays open. Chunks are ArrayBuffers, since Safari's private windows refuse Blobs.

const STUCK_AFTER_MS = 2000;
const HOUR_MS = 3_600_000;

const database = new Promise((resolve) => {
  const request = indexedDB.open("speechnorms", 1);
  request.onupgradeneeded = () => {
    request.result.createObjectStore("takes", { keyPath: "key" });
    request.result.createObjectStore("chunks");
  };
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => resolve(null);
}).catch(() => null);

/** Runs `work` in one transaction, and resolves to the result of the request that it returns. */
function transact(mode, work) {
  return new Promise((resolve) => {
    const stuck = setTimeout(() => resolve(undefined), STUCK_AFTER_MS);
    const settle = (result) => {
      clearTimeout(stuck);
      resolve(result);
    };
    database
      .then((connection) => {
        const transaction = connection.transaction(["takes", "chunks"], mode);
        const request = work(transaction.objectStore("takes"), transaction.objectStore("chunks"));
        transaction.oncomplete = () => settle(request?.result);
        transaction.onabort = () => settle(undefined);
      })
      .catch(() => settle(undefined));
  });
}

const chunksOf = (take) => IDBKeyRange.bound([take.key, 0], [take.key, Infinity]);

/** Store the take's details and, in the same transaction, its chunk of this number if any. */
export function save(take, number, chunk) {
  return transact("readwrite", (takes, chunks) => {
    takes.put(take);
    if (chunk) chunks.put(chunk, [take.key, number]);
  });
}

export function remove(take) {
  return transact("readwrite", (takes, chunks) => {
    takes.delete(take.key);
    chunks.delete(chunksOf(take));
  });
}

/** Takes that were stopped but never acknowledged, as `{ take, chunks }`, oldest first. */
export async function leftovers() {
  const found = [];
  const all = (await transact("readonly", (takes) => takes.getAll())) ?? [];
  for (const take of all.sort((a, b) => a.startedAt - b.startedAt)) {
    // One that was never stopped may still be recording in another tab.
    if (Date.now() - take.startedAt > (take.stopped ? 30 * 24 * HOUR_MS : HOUR_MS)) {
      await remove(take);
    } else if (take.stopped) {
      const chunks = await transact("readonly", (_, store) => store.getAll(chunksOf(take)));
      // A full disk can drop a chunk from the middle; what is left is not the take.
      if (chunks?.length === take.nChunks) found.push({ take, chunks });
    }
  }
  return found;
}
