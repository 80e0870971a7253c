// A record is one kept batch, as a box gives it to a reader.

import {Reader, textOf} from "./bytes.js";
import {bool, bytes, entry, extended, file, life, note, text, u64, uint} from "./fields.js";
import {MESSAGES} from "./frames.js";
import {FILE, FORGOTTEN} from "./notes.js";

/**
 * @typedef {object} KeptRecord
 * @property {number | null} time
 * @property {import("./fields.js").EntryID} entry
 * @property {string} life
 * @property {number} first The log has all that the sender had kept from this batch to `number`.
 * @property {number} number
 * @property {import("../index").Author} sender
 * @property {import("./notes.js").Note} note
 * @property {string} topic
 * @property {Uint8Array[]} messages
 * @property {import("./fields.js").FileOffer | null} file
 * @property {string | null} forgotten The ID of what a moderator has removed, if it tells of that.
 * @property {boolean} isKnown False for one that this version must skip.
 */

export const recordLayout = extended({
  time: u64, entry, offset: uint, life, first: uint, number: uint, name: text, service: text,
  session: text, mesh: text, note, batch: bytes,
}, {role: text, verified: bool});

/** @param {Uint8Array} message @returns {import("./fields.js").FileOffer | null} */
function parseFile(message) {
  try {
    const offer = file.read(new Reader(message));
    return offer.digest.length === 32 ? offer : null;
  } catch (error) {
    return null;
  }
}

/**
 * Throws a violation if it is malformed.
 * @param {Uint8Array} encoded @returns {KeptRecord}
 */
export function parseRecord(encoded) {
  const {time, entry, life, first, number, name, service, session, note, batch, role, verified} =
    recordLayout.read(new Reader(encoded));
  const from = new Reader(batch);
  const [kind, topic, messages] = [from.uint(), from.text(), [from.bytes()]];
  while (from.remaining > 0) messages.push(from.bytes());
  const file = note.kind === FILE ? parseFile(messages[0]) : null;
  const forgotten = note.kind === FORGOTTEN && messages.length === 1 ? textOf(messages[0]) : null;
  const home = `${service}/${session}`;
  return {
    time: Math.min(parseInt(time, 16), Number.MAX_SAFE_INTEGER) || null,
    sender:
      Object.freeze({id: life.slice(0, 32), name, home, role: role || null, verified: !!verified}),
    isKnown: kind === MESSAGES && (note.kind < FILE || file !== null || forgotten !== null),
    entry, life, first, number, note, topic, messages, file, forgotten,
  };
}

/**
 * What a message is known by on every box, and by those who get it live.
 * @param {{life: string, number: number}} batch @param {number} index
 */
export const messageID = ({life, number}, index) => `${life}-${number}-${index}`;
