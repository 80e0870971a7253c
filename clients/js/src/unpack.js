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

class Message {
  /** @param {import("../index").Member} sender @param {string} topic @param {Uint8Array} data */
  constructor(sender, topic, data) {
    this.sender = sender;
    this.topic = topic;
    this.data = data;
  }

  get text() {
    return textOf(this.data);
  }
}

/**
 * Each message is copied, so that one that the app keeps does not keep its whole batch.
 * @param {import("../index").Member} sender
 * @param {string} topic
 * @param {Iterable<Uint8Array>} messages
 * @returns {Iterator<import("../index").SessionEvent>}
 */
export function* messageEvents(sender, topic, messages) {
  for (const data of messages) {
    yield {type: "message", message: new Message(sender, topic, data.slice())};
  }
}
