// The layout of every frame and signal that this client uses.

import {Reader, Writer, clip} from "./bytes.js";
import {violation} from "./error.js";
import {audience, bool, bytes, entry, extended, fields, file, info, life, list} from "./fields.js";
import {note, piece, positions, reach, record, rest, run, text, u64, uint} from "./fields.js";
import {EXPLANATION, REASON} from "./limits.js";

/**
 * @typedef {import("./fields.js").Layout} Layout
 * @typedef {{type: string, [field: string]: any}} Frame
 */

/** The kinds of batch. */
export const MESSAGES = 0;
export const SIGNALS = 1;
export const PIECES = 2;

class Codec {
  /** @param {[code: number, type: string, layout: Layout, later?: Layout][]} rows */
  constructor(rows) {
    const layouts = rows.map(([code, type, layout, later]) =>
      ({code, type, body: later ? extended(layout, later) : record(layout)}));
    this.byType = Object.fromEntries(layouts.map((layout) => [layout.type, layout]));
    this.byCode = new Map(layouts.map((layout) => [layout.code, layout]));
  }

  /**
   * Writes the type and the fields.
   * @param {Frame} frame
   */
  encode(frame, to = new Writer()) {
    const {code, body} = this.byType[frame.type];
    body.write(to.byte(code), frame);
    return to.written;
  }

  /**
   * The same, after their length.
   * @param {Frame} frame
   */
  frame(frame, to = new Writer()) {
    const start = to.length;
    this.encode(frame, to.byte(0).byte(0).byte(0).byte(0));
    new DataView(to.buffer.buffer).setUint32(start, to.length - start - 4);
    return to.written;
  }

  /** @param {Uint8Array} body @returns {Frame | null} Null for a type of a later version. */
  decode(body) {
    const from = new Reader(body);
    const layout = this.byCode.get(from.byte());
    return layout ? Object.assign(layout.body.read(from), {type: layout.type}) : null;
  }
}

const slot = uint;
const lane = uint;
const id = uint;
const failure = {reason: text, message: text};
const terms = {meshSize: uint, grace: uint};

export const fromPeer = new Codec([
  [0x01, "hello", {
    lowest: uint, highest: uint, role: uint, service: text, publicKey: bytes, nonce: bytes,
  }, {claims: bytes}],
  [0x02, "proof", {signature: bytes, keyProof: bytes}],
  [0x03, "attach", {run: u64, number: uint, name: text, info}, {features: uint}],
  [0x04, "info", {info}],
  [0x05, "ping", {}],
  [0x08, "mark", {number: uint}],
  [0x09, "echo", {number: uint}],
  [0x10, "join", {
    slot, life: u64, session: text, mesh: text, lastMesh: text, paused: bool, known: list(life),
    certificate: bytes,
  }, {fields}],
  [0x11, "leave", {slot}],
  [0x12, "pause", {slot, paused: bool}],
  [0x13, "merge", {slot, lives: list(life)}],
  [0x20, "track", {slot, ref: uint, life, floor: uint, first: bool}],
  [0x21, "untrack", {slot, ref: uint}],
  [0x22, "send", {slot, number: uint, audience, batch: bytes}],
  [0x23, "flush", {slot}],
  [0x24, "ack", {lane, number: uint}],
  [0x25, "reuse", {slot, number: uint}],
  [0x26, "slice", {slot, audience, piece}],
  [0x30, "note", {slot, note}],
  [0x31, "read", {
    id, slot, kinds: uint, topics: reach, last: uint, started: bool, positions, entry, offset: uint,
  }],
  [0x32, "fetch", {id, slot, entry, offset: uint}],
  [0x33, "more", {id, bytes: uint}],
  [0x34, "stop", {id}],
  [0x35, "share", {id, slot, life: u64, file}],
  [0x36, "chunk", {id, part: bytes}],
  [0x37, "moderate", {id, slot, action: uint, target: text, mesh: text}],
]);

export const fromRelay = new Codec([
  [0x41, "challenge", {version: uint, nonce: bytes, needsKey: bool}],
  [0x42, "welcome", {keyProof: bytes, ...terms}],
  [0x43, "close", {...failure, mayRetry: bool}],
  [0x47, "terms", terms],
  [0x49, "features", {features: uint}],
  [0x4a, "mark", {number: uint}],
  [0x4b, "echo", {number: uint}],
  [0x50, "member", {
    slot, reach, life, name: text, service: text, session: text, mesh: text, seated: bool,
    away: bool, info, certificate: bytes,
  }, {features: uint, fields}],
  [0x51, "left", {slot, life, reason: text, acked: uint, due: uint}],
  [0x52, "joined", {slot, mesh: text}, {firstHeld: uint, lastHeld: uint}],
  [0x53, "ended", {slot, ...failure}],
  [0x54, "unmerged", {slot, life, ...failure}],
  [0x55, "rights", {
    slot, role: text, name: text, sessions: list(text), topics: reach, messages: uint, bytes: uint,
    files: bool, private: bool, moderate: bool, muted: bool,
  }],
  [0x56, "knock", {slot, life}],
  [0x60, "open", {lane, slot, life, floor: uint, first: bool}],
  [0x61, "deliver", {lane, number: uint, batch: bytes}],
  [0x62, "hurry", {lane}],
  [0x63, "confirm", {slot, number: uint}],
  [0x64, "stuck", {slot, life, stuck: bool, acked: uint}],
  [0x65, "allow", {slot, bytes: uint}],
  [0x66, "slice", {lane, number: uint, piece}],
  [0x67, "release", {slot, number: uint}],
  [0x68, "forbidden", {slot, count: uint, ...failure}],
  [0x70, "clock", {version: uint}],
  [0x71, "unkept", {slot, count: uint, ...failure}],
  [0x72, "data", {id, part: bytes}],
  [0x73, "stored", {id, offset: uint}],
  [0x74, "finished", {id, ...failure}],
]);

/** What the `data` of a `read` is made of. */
export const historyFrames = new Codec([
  [0x01, "entry", {record: bytes}],
  [0x02, "part", {entry, piece}],
  [0x03, "position", {positions}],
  [0x04, "gap", {entry}],
  [0x05, "caughtUp", {}],
  [0x06, "skip", {run}],
  [0x07, "hide", {indexes: list(uint)}],
]);

export const signals = new Codec([
  [1, "invite", {id: uint, life: u64, timeout: uint, context: bytes}],
  [2, "decline", {id: uint, ...failure}],
  [3, "refuse", {}],
  [4, "open", {id: uint, size: uint, name: text}],
  [5, "data", {id: uint, bytes: rest}],
  [6, "end", {id: uint, digest: bytes}],
  [7, "abort", {id: uint, ...failure}],
  [8, "credit", {id: uint, received: uint, limit: uint}],
  [9, "done", {id: uint}],
  [10, "reject", {id: uint, ...failure}],
  [11, "resume", {position: uint}],
]);

/**
 * An error as the fields of a signal. It is cut to fit, or the other end would skip the signal.
 * @param {import("./error.js").EightwayError} error
 */
export const failureFields = ({reason, message}) =>
  ({reason: clip(String(reason), REASON), message: clip(message, EXPLANATION)});

/** Cuts a relay's stream of bytes into frames. */
export class FrameReader {
  constructor(codec = fromRelay) {
    this.codec = codec;
    this.header = new Uint8Array(4);
    /** The header or the body, whichever is being filled. */
    this.part = this.header;
    this.filled = 0;
    /** How many frames have been read, with those that were skipped. */
    this.count = 0;
  }

  /**
   * @param {Reader} input
   * @param {number} limit
   * @returns {Frame | null} Null once it needs more.
   */
  next(input, limit) {
    while (input.remaining > 0) {
      const {part} = this;
      const piece = input.raw(Math.min(input.remaining, part.length - this.filled));
      part.set(piece, this.filled);
      this.filled += piece.length;
      if (this.filled < part.length) break;
      this.filled = 0;
      if (part === this.header) {
        const length = new DataView(part.buffer).getUint32(0);
        if (length < 1 || length > limit) throw violation(`a frame claims ${length} bytes`);
        this.part = new Uint8Array(length);
      } else {
        this.part = this.header;
        this.count++;
        const frame = this.codec.decode(part);
        if (frame) return frame;
      }
    }
    return null;
  }
}
