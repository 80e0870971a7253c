// The files that a box holds for a whole session: sharing one, and fetching one.

import {hex, utf8} from "./bytes.js";
import {EightwayError, asError, checkSize, invalid} from "./error.js";
import {Fetch} from "./fetch.js";
import {SLICE, gatherBlob, readSlice} from "./files.js";
import {LABEL, LARGEST_BLOB} from "./limits.js";
import {messageID} from "./records.js";
import {SHA256} from "./sha256.js";
import {Share} from "./share.js";
import {cancelled} from "./streams.js";

/**
 * @typedef {import("../index").SharedFileOptions} Options
 * @typedef {import("./session-core.js").SessionCore} SessionCore
 */

/**
 * Runs the app's side of a task, and leaves no request behind however that ends.
 * @param {Fetch | Share} task @param {AbortSignal | undefined} signal
 * @param {() => Promise<void>} work
 */
async function guarded(task, signal, work) {
  const cancel = () => task.end(cancelled());
  if (signal) signal.addEventListener("abort", cancel);
  if (signal && signal.aborted) cancel();
  try {
    await work();
  } finally {
    if (signal) signal.removeEventListener("abort", cancel);
    cancel();
  }
}

/** @param {unknown} error @returns {never} */
function failFile(error) {
  throw asError(error, "file");
}

/** @param {SessionCore} core */
function checkMayShare({store, rights}) {
  const refusal = rights.fileRefusal() || store.refusal;
  if (refusal) throw refusal;
}

/** @param {SessionCore} core @param {Blob} blob @param {AbortSignal | undefined} signal */
async function digestOf(core, blob, signal) {
  const hash = new SHA256();
  for (let at = 0; at < blob.size; at += SLICE) {
    checkMayShare(core);
    if (signal && signal.aborted) throw cancelled();
    hash.update(await readSlice(blob, at, Math.min(at + SLICE, blob.size)));
  }
  return hash.finish();
}

/**
 * Resolves once the box has the file on its disk.
 * @param {SessionCore} core @param {Blob} blob @param {Options & {name: string}} options
 * @param {string} life Random.
 */
export async function shareFile(core, blob, {name, signal, onProgress = () => {}}, life) {
  if (typeof name !== "string") throw invalid("a name must be a string");
  checkSize("the name", utf8(name).length, LABEL);
  const {size} = blob;
  const digest = await digestOf(core, blob, signal).catch(failFile);
  checkMayShare(core);
  const share = core.store.start(new Share(core.store, {size, digest, name}, life));
  await guarded(share, signal, async () => {
    for (let reported = -1; ; ) {
      if (share.failure) throw share.failure;
      const {stored, wanted} = share;
      if (stored !== reported) onProgress((reported = stored), size);
      else if (share.isOver) return;
      else if (wanted) share.supply(await readSlice(blob, wanted.start, wanted.end), wanted.start);
      else await share.change.wait();
    }
  }).catch(failFile);
}

/**
 * @param {SessionCore} core @param {import("./records.js").KeptRecord} record
 * @param {import("./fields.js").FileOffer} offer
 * @returns {import("../index").SharedFile}
 */
export function sharedFile(core, record, {name, size, digest}) {
  const {sender, time, entry} = record;
  const id = messageID(record, 0);

  /** @type {import("../index").SharedFile["save"]} */
  async function save(sink, {signal, onProgress = () => {}} = {}) {
    const fetch = core.store.start(new Fetch(core.store, entry, size));
    const hash = new SHA256();
    try {
      await guarded(fetch, signal, async () => {
        for (let piece; (piece = await fetch.read()); ) {
          // The fetch is over with its last byte, when a slow sink may have much left to write.
          if (signal && signal.aborted) throw cancelled();
          hash.update(piece);
          await sink.write(piece);
          onProgress(fetch.consumed, size);
        }
      });
      if (fetch.consumed !== size || hex(hash.finish()) !== hex(digest)) {
        throw new EightwayError("damaged", "the file that arrived is not the one that was shared");
      }
      await sink.close();
    } catch (error) {
      if (sink.abort) await Promise.resolve(sink.abort(error)).catch(() => {});
      failFile(error);
    }
    core.sendReceipt(id);
  }

  /** @type {import("../index").SharedFile["blob"]} */
  async function blob({maxSize = LARGEST_BLOB, ...options} = {}) {
    if (size > maxSize) throw new EightwayError("declined", `the file is over ${maxSize} bytes`);
    return gatherBlob((sink) => save(sink, options));
  }

  return {id, sender, name, size, time, save, blob};
}
