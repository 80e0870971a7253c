import {hex} from "./bytes.js";
import {EightwayError, asError, invalid} from "./error.js";
import {LARGEST_BLOB, PIECE} from "./limits.js";
import {SHA256} from "./sha256.js";
import {cancelled} from "./streams.js";

/**
 * @typedef {import("./transfer.js").Incoming} Incoming
 * @typedef {import("./transfer.js").Outgoing} Outgoing
 * @typedef {import("../index").TransferOptions} TransferOptions
 */

/** How much of a file is in a script's memory at a time. */
export const SLICE = 16 * PIECE;

/** What browsers and Node.js throw when the file behind a Blob is no longer as it was. */
const CHANGE_ERRORS = ["NotReadableError", "NotFoundError"];

/**
 * Calls the app outside the client's own work. If it throws, the file is cancelled.
 * @param {Incoming | Outgoing} transfer @param {NonNullable<TransferOptions["onWait"]>} onWait
 */
function reportWaits(transfer, onWait) {
  if (!transfer.peer.holds(transfer)) return;
  transfer.peer.all.stalls.add(transfer, (wait) => Promise.resolve()
    .then(() => transfer.failure || onWait(wait))
    .catch(() => transfer.cancel(cancelled())));
}

/**
 * Runs one end of a file, and tells the other end if that fails or is cancelled.
 * @param {Incoming | Outgoing} transfer @param {TransferOptions} options
 * @param {() => Promise<void>} work
 */
async function guarded(transfer, {signal, onWait}, work) {
  const cancel = () => transfer.cancel(cancelled());
  if (signal) signal.addEventListener("abort", cancel);
  if (signal && signal.aborted) cancel();
  if (onWait) reportWaits(transfer, onWait);
  try {
    await work();
  } catch (error) {
    // The cause may name a path, which is no business of the other peer's.
    const isOurs = error instanceof EightwayError;
    transfer.cancel(isOurs ? error : new EightwayError("file", "the other end's storage failed"));
    throw asError(error, "file");
  } finally {
    if (signal) signal.removeEventListener("abort", cancel);
  }
}

/** @param {Blob} blob @param {number} start @param {number} end */
export async function readSlice(blob, start, end) {
  try {
    const bytes = new Uint8Array(await blob.slice(start, end).arrayBuffer());
    if (bytes.length === end - start) return bytes;
  } catch (error) {
    if (!CHANGE_ERRORS.includes(Object(error).name)) throw error;
  }
  throw new EightwayError("file", "the file changed or became unreadable while it was being sent");
}

/** @param {Outgoing} transfer @param {Blob} blob @param {TransferOptions} options */
export function sendFile(transfer, blob, options) {
  const {onProgress = () => {}} = options;
  const {size} = blob;
  const report = () => onProgress(transfer.isDone ? size : transfer.received, size);
  /** @param {() => boolean} isReady */
  async function until(isReady) {
    while (!transfer.failure && !isReady()) {
      await transfer.change.wait();
      if (!transfer.failure) report();
    }
    if (transfer.failure) throw transfer.failure;
  }
  return guarded(transfer, options, async () => {
    await until(() => transfer.limit > 0 || (size === 0 && transfer.isOffered));
    const hash = new SHA256();
    for (let at = 0; at < size; at += SLICE) {
      const bytes = await readSlice(blob, at, Math.min(at + SLICE, size));
      hash.update(bytes);
      await transfer.write(bytes, () => transfer.failure || report());
    }
    transfer.end(hash.finish());
    await until(() => transfer.isDone);
  });
}

/**
 * @param {Incoming} transfer
 * @param {import("../index").Sink} sink
 * @param {TransferOptions} options
 */
function receiveFile(transfer, sink, options) {
  const {onProgress = () => {}} = options;
  const hash = new SHA256();
  return guarded(transfer, options, async () => {
    try {
      for (let piece; !transfer.failure && (piece = await transfer.read()); ) {
        hash.update(piece);
        await sink.write(piece);
        onProgress(transfer.consumed, Number(transfer.size));
      }
      if (transfer.failure) throw transfer.failure;
      if (transfer.received !== transfer.size || hex(hash.finish()) !== hex(transfer.digest)) {
        throw new EightwayError("damaged", "the file's size or SHA-256 is wrong");
      }
      await sink.close();
    } catch (error) {
      if (sink.abort) await Promise.resolve(sink.abort(error)).catch(() => {});
      throw error;
    }
    transfer.stored();
  });
}

/** @param {(sink: import("../index").Sink) => Promise<void>} save */
export async function gatherBlob(save) {
  // A browser may move a Blob to disk, so the pieces become Blobs as they come.
  const parts = /** @type {Blob[]} */ ([]);
  const pieces = /** @type {Uint8Array[]} */ ([]);
  let held = 0;
  const pack = () => parts.push(new Blob(pieces.splice(0)));
  /** @param {Uint8Array} piece */
  function write(piece) {
    held = pieces.push(piece) === 1 ? piece.length : held + piece.length;
    if (held >= SLICE || pieces.length >= 1024) pack();
  }
  await save({write, close: pack});
  // With this type, a link to it downloads it, and never runs it as a page of this origin.
  return new Blob(parts, {type: "application/octet-stream"});
}

/** @param {Incoming} transfer @returns {import("../index").IncomingFile} */
export function incomingFile(transfer) {
  const size = Number(transfer.size);
  let isAccepted = false;

  /** @type {import("../index").IncomingFile["save"]} */
  async function save(sink, options = {}) {
    if (isAccepted) throw invalid("the file has been accepted already");
    isAccepted = true;
    await receiveFile(transfer, sink, options);
  }

  /** @type {import("../index").IncomingFile["blob"]} */
  async function blob({maxSize = LARGEST_BLOB, ...options} = {}) {
    if (size > maxSize) decline(`the receiver takes no file over ${maxSize} bytes`);
    return gatherBlob((sink) => save(sink, options));
  }

  function decline(message = "the file was declined") {
    transfer.cancel(new EightwayError("declined", message));
  }

  const failed = new Promise((resolve) => (transfer.onFailure = resolve));
  const sender = transfer.peer.member.snapshot;
  return {sender, name: transfer.name, size, failed, save, blob, decline};
}
