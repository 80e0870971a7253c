import {EightwayError} from "./error.js";

/** @typedef {import("../index").Rights} Rights */

/** @type {Rights} Those of a life whose relay states none. */
const DEFAULT_RIGHTS = Object.freeze({
  role: null, name: null, sessions: null, topics: null, messagesPerSecond: null,
  bytesPerSecond: null, files: true, private: true, moderate: false, muted: false,
});

/** @param {import("./frames.js").Frame} frame @returns {Rights} */
function parseRights(frame) {
  const {role, name, sessions, topics, messages, bytes, files, moderate, muted} = frame;
  return Object.freeze({
    role: role || null,
    name: name || null,
    sessions: sessions.length > 0 ? Object.freeze(sessions) : null,
    topics: topics === true ? null : Object.freeze(topics || []),
    messagesPerSecond: messages || null,
    bytesPerSecond: bytes || null,
    files, private: frame.private, moderate, muted,
  });
}

/** What one life may do. The relay enforces it, so these checks only make a call fail early. */
export class SessionRights {
  constructor() {
    this.current = DEFAULT_RIGHTS;
    /** What the relay has said since the last `join`. The old rights hold until it seats the life. */
    this.stated = DEFAULT_RIGHTS;
  }

  joining() {
    this.stated = DEFAULT_RIGHTS;
  }

  /** @param {import("./frames.js").Frame} frame */
  state(frame) {
    this.stated = parseRights(frame);
  }

  /** Puts what was stated in force, and returns whether that is a change. */
  adopt() {
    if (JSON.stringify(this.stated) === JSON.stringify(this.current)) return false;
    this.current = this.stated;
    return true;
  }

  /**
   * Like the others, it returns why that is forbidden, or null if it is allowed.
   * @param {string} topic
   */
  sendRefusal(topic) {
    const {topics} = this.current;
    if (!topics || topics.includes(topic)) return null;
    return this.refusal(`send on the topic ${JSON.stringify(topic)}`);
  }

  fileRefusal() {
    return this.current.files ? null : this.refusal("send files");
  }

  /** @param {number | null} size Null for a stream, which could stand in for messages. */
  transferRefusal(size) {
    if (size !== null) return this.fileRefusal();
    return this.current.files && !this.sendRefusal("") ? null : this.refusal("open streams");
  }

  moderationRefusal() {
    if (this.current.moderate) return null;
    return new EightwayError("forbidden", "only a pass whose role has `moderate` may moderate");
  }

  /** @param {string} act */
  refusal(act) {
    const {role, muted} = this.current;
    const who = role ? `the role ${role}` : "this peer";
    return new EightwayError(
      "forbidden", muted ? `this peer is muted, so it may not ${act}` : `${who} may not ${act}`);
  }
}
