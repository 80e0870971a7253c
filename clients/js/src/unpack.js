// What is in a batch comes from a peer. It is skipped if it is malformed, because closing the
// connection would only bring the same batch again.

import {Reader, textOf, utf8} from "./bytes.js";
import {piece} from "./fields.js";
import {signals} from "./frames.js";
import {EXPLANATION, LABEL, LONGEST_INVITATION, MESSAGE, REASON} from "./limits.js";

/** @param {Uint8Array} batch */
export function unpack(batch) {
  const reader = new Reader(batch);
  try {
    return {kind: reader.uint(), topic: reader.text(), messages: messagesIn(reader)};
  } catch (error) {
    return {kind: -1, topic: "", messages: []};
  }
}

/** @param {Reader} reader */
function* messagesIn(reader) {
  try {
    while (reader.remaining > 0) yield reader.bytes();
  } catch (error) {
    return;
  }
}

/** @param {Uint8Array} message */
export function parseSignal(message) {
  try {
    const signal = signals.decode(message);
    if (!signal) return null;
    const {name = "", context = [], reason = "", message: words = "", timeout = 0} = signal;
    const isWithinLimits = utf8(name).length <= LABEL && context.length <= LABEL &&
      utf8(reason).length <= REASON && utf8(words).length <= EXPLANATION &&
      timeout <= LONGEST_INVITATION;
    return isWithinLimits ? signal : null;
  } catch (error) {
    return null;
  }
}

/** @param {Uint8Array} message @returns {import("./fields.js").Piece | null} */
export function parsePiece(message) {
  try {
    const parsed = piece.read(new Reader(message));
    return parsed.total <= MESSAGE ? parsed : null;
  } catch (error) {
    return null;
  }
}

/** @template Sender, ID */
export class Message {
  /** @param {Sender} sender @param {string} topic @param {Uint8Array} data @param {ID} id */
  constructor(sender, topic, data, id) {
    this.sender = sender;
    this.topic = topic;
    this.data = data;
    this.id = id;
  }

  get text() {
    return textOf(this.data);
  }
}

/**
 * Each message is copied, so that one that the app keeps does not keep its whole batch.
 * @param {import("./roster-entry.js").RosterEntry} member It is shown as it is now.
 * @param {number} number That of the batch, or 0 if its messages are to have no ID.
 * @param {string} topic
 * @param {Iterable<Uint8Array>} messages
 */
export function messageEvents({snapshot, life}, number, topic, messages) {
  return eventsOf(snapshot, number > 0 ? `${life}-${number}-` : null, topic, messages);
}

/**
 * @param {import("../index").Member} sender @param {string | null} prefix That of their IDs.
 * @param {string} topic @param {Iterable<Uint8Array>} messages
 * @returns {Iterator<import("../index").SessionEvent>}
 */
function* eventsOf(sender, prefix, topic, messages) {
  let index = 0;
  for (const data of messages) {
    const id = prefix && prefix + index++;
    yield {type: "message", message: new Message(sender, topic, data.slice(), id)};
  }
}
