import {EMPTY, Reader} from "./bytes.js";
import {Cursor} from "./cursor.js";
import {asError, violation} from "./error.js";
import {FrameReader, historyFrames} from "./frames.js";
import {FRAME} from "./limits.js";
import {isKeyed} from "./notes.js";
import {Queue} from "./queue.js";
import {Reassembly} from "./reassembly.js";
import {parseRecord} from "./records.js";
import {StoreTask} from "./store-task.js";

/**
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {import("./records.js").KeptRecord} KeptRecord
 * @typedef {{kinds: number, topics: import("./fields.js").Reach, last: number | null}} Query
 * @typedef {{type: "message", record: KeptRecord, index: number}} RecordItem
 * @typedef {RecordItem | {type: "gap"} | {type: "caughtUp"}} Item
 */

/** The kinds that a query may ask for. Messages come with files. */
export const READ_MESSAGES = 1;
export const READ_KEYS = 2;
export const READ_RECEIPTS = 4;

const NO_ENTRY = {log: 0, stamp: 0};
/** @type {{frame: number, indexes: Set<number>}} */
const NONE_HIDDEN = {frame: 0, indexes: new Set()};

/**
 * One stream of history. What has come stays packed until the app reads it, and only then moves
 * the cursor. So on any box, asking again from the cursor leaves no hole and no repeat.
 */
export class HistoryReader extends StoreTask {
  /** @param {import("./store-client.js").StoreClient} store @param {Query} query */
  constructor(store, query, cursor = new Cursor()) {
    super(store);
    this.query = query;
    this.cursor = cursor;
    /** @type {Queue<Uint8Array>} */
    this.chunks = new Queue();
    this.buffered = 0;
    /** What is left of the chunk that is being read. */
    this.input = new Reader(EMPTY);
    this.frames = new FrameReader(historyFrames);
    /** @type {RecordItem | null} The next message of the record that is being read. */
    this.current = null;
    /** The messages that a moderator has removed from the record of one frame, by its count. */
    this.hidden = NONE_HIDDEN;
    /** A large record, which may come from several boxes in turn. */
    this.parts = new Reassembly();
    this.partsEntry = NO_ENTRY;
    this.isCaughtUp = false;
    this.isAfterGap = false;
  }

  /**
   * Null if nothing more has come. What came before a failure is still given.
   * @returns {Item | null}
   */
  next() {
    try {
      return this.read();
    } catch (error) {
      this.discard();
      this.end(asError(error, "protocol"));
      return null;
    }
  }

  /** For an app that wants no more. */
  close() {
    this.discard();
    this.end(null);
  }

  /** @param {number} id */
  request(id) {
    super.request(id);
    this.discard();
    const {query: {kinds, topics, last}, cursor, parts: {gathered}} = this;
    this.send("read", {
      kinds, topics, last: last === null ? 0 : last + 1,
      started: cursor.isStarted, positions: cursor.positions,
      entry: gathered ? this.partsEntry : NO_ENTRY, offset: gathered ? gathered.length : 0,
    });
    this.send("more", {bytes: this.window});
  }

  /** @param {Frame} answer */
  handle(answer) {
    if (answer.type !== "data") return super.handle(answer);
    // Until some box has answered, a refusal more likely means a mistake than an outage.
    this.mayRest = true;
    this.buffered += answer.part.length;
    if (this.buffered > 2 * FRAME) throw violation("the box sends too far ahead");
    this.chunks.push(answer.part);
  }

  /** Reads everything again, as a new reader would. */
  startOver() {
    this.discard();
    this.cursor = new Cursor();
    this.parts.clear();
    this.isCaughtUp = this.isAfterGap = false;
    this.stop();
  }

  discard() {
    this.chunks = new Queue();
    this.buffered = 0;
    this.input = new Reader(EMPTY);
    this.frames = new FrameReader(historyFrames);
    this.current = null;
    this.hidden = NONE_HIDDEN;
  }

  /** @returns {Item | null} */
  read() {
    while (true) {
      const message = this.nextMessage();
      if (message) return message;
      const frame = this.frames.next(this.input, FRAME);
      if (frame) {
        const item = this.take(frame);
        if (item) return item;
      } else if (this.chunks.length > 0) {
        this.input = new Reader(this.chunks.shift());
        this.buffered -= this.input.remaining;
        this.makeRoom(this.input.remaining);
      } else {
        return null;
      }
    }
  }

  /** Of the record that is being read. The cursor passes a hidden one like any other. */
  nextMessage() {
    const {hidden, frames} = this;
    while (this.current) {
      /** @type {RecordItem} */
      const item = this.current;
      const {record, index} = item;
      this.cursor.pass(record, index + 1);
      this.current = index + 1 < record.messages.length ? {...item, index: index + 1} : null;
      if (hidden.frame === frames.count && hidden.indexes.has(index)) continue;
      this.isAfterGap = false;
      return item;
    }
    return null;
  }

  /** @param {Frame} frame @returns {Item | void} */
  take(frame) {
    switch (frame.type) {
      case "entry": return this.begin(frame.record);
      case "part": return this.addPart(frame);
      case "position": return this.cursor.move(frame.positions);
      case "skip": return this.cursor.add(frame.run);
      case "hide":
        this.hidden = {frame: this.frames.count + 1, indexes: new Set(frame.indexes)};
        return;
      case "gap":
        if (this.isAfterGap) return;
        this.isAfterGap = true;
        return {type: "gap"};
      case "caughtUp":
        if (this.isCaughtUp) return;
        this.isCaughtUp = true;
        return {type: "caughtUp"};
    }
  }

  /** @param {Frame} frame */
  addPart({entry, piece}) {
    const {parts, partsEntry: {log, stamp}} = this;
    if (entry.log !== log || entry.stamp !== stamp) parts.clear();
    this.partsEntry = entry;
    const whole = parts.add(piece);
    if (whole) this.begin(whole);
    else if (parts.isEmpty) throw violation("a part of a record does not follow on");
  }

  /** @param {Uint8Array} encoded */
  begin(encoded) {
    const record = parseRecord(encoded);
    if (isKeyed(record.note)) this.uplink.versions.saw(record.note.version);
    const index = isKeyed(record.note) ? 0 : this.cursor.had(record);
    if (record.isKnown && index < record.messages.length) {
      this.current = {type: "message", record, index};
    } else {
      this.cursor.pass(record);
    }
  }
}
