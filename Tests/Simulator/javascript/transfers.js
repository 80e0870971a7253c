// Writes and reads the stream or file that a `TransferPlan` names. Each returns the bytes moved.

import assert from "node:assert/strict";
import {EightwayError} from "../../../clients/js/src/error.js";

/** @param {string} name */
function plan(name) {
  const [, length, kind] = name.split(" ");
  return {content: Uint8Array.from({length: Number(length)}, (_, at) => at % 251), kind};
}

/**
 * A real Blob is read in another thread, and so at a moment that the seed did not choose.
 * @param {Uint8Array} bytes
 */
export const blob = (bytes) => ({
  size: bytes.length,
  slice: (start, end) => ({arrayBuffer: async () => bytes.slice(start, end).buffer}),
});

/**
 * @param {import("../../../clients/js/index").Session} session
 * @param {string} name @param {string} to
 */
export async function write(session, name, to) {
  const {content, kind} = plan(name);
  if (kind === "stream") {
    const stream = session.openStream(name, to);
    await stream.write(content);
    await stream.close();
  } else {
    await session.sendFile(blob(content), to, {name, onWait() {}});
  }
  return content.length;
}

/** @param {object} incoming An `IncomingStream` or an `IncomingFile`. */
export async function read(incoming) {
  const {content, kind} = plan(incoming.name);
  if (kind === "unwanted") {
    incoming.decline();
    throw new EightwayError("declined", "");
  }
  const pieces = [];
  if (kind === "stream") for await (const piece of incoming) pieces.push(piece);
  else await incoming.save({write: (piece) => pieces.push(piece), close() {}}, {onWait() {}});
  assert(Buffer.concat(pieces).equals(content), `${incoming.name} was altered or cut short`);
  return content.length;
}
