import {HistoryReader, READ_KEYS} from "./history-reader.js";
import {VALUE, isKeyed} from "./notes.js";

/** @typedef {import("./records.js").KeptRecord} KeptRecord */

/** The keys of one topic, kept up to date whether or not the app is looking. */
export class StateReader extends HistoryReader {
  /** @param {import("./store-client.js").StoreClient} store @param {string} topic */
  constructor(store, topic) {
    super(store, {kinds: READ_KEYS, topics: [topic], last: null});
    /** @type {Map<string, KeptRecord>} */
    this.values = new Map();
    /** Whether it has caught up for the first time. */
    this.isReady = false;
    /**
     * The latest write to each key that has changed since the app last looked, or null if its value
     * has expired. So an app that never looks costs no more than the map.
     * @type {Map<string, KeptRecord | null>}
     */
    this.changes = new Map();
    /** @type {string[]} Keys of `changes`, oldest last: a map is slow to find its oldest each time. */
    this.due = [];
    /** @type {Set<string>} The keys whose values the app has been given, and not seen removed. */
    this.reported = new Set();
    /**
     * All keys are read again after a gap, since a removal may have been in it.
     * @type {Map<string, KeptRecord> | null}
     */
    this.fresh = new Map();
  }

  /** The record is null for a key that is gone with no removal to show for it. */
  nextChange() {
    const {changes} = this;
    while (changes.size > 0) {
      if (this.due.length === 0) this.due = [...changes.keys()].reverse();
      const key = String(this.due.pop());
      const record = changes.get(key);
      if (record === undefined) continue;
      changes.delete(key);
      if (this.values.has(key)) this.reported.add(key);
      else this.reported.delete(key);
      return {key, record};
    }
    return null;
  }

  close() {
    super.close();
    this.changes.clear();
  }

  /** @param {import("./frames.js").Frame} answer */
  handle(answer) {
    super.handle(answer);
    for (let item; (item = this.next()); ) {
      if (item.type === "gap") {
        this.fresh = new Map();
        this.startOver();
      } else if (item.type === "caughtUp") {
        this.adoptFresh();
      } else if (isKeyed(item.record.note)) {
        this.takeWrite(item.record);
      }
    }
  }

  /** @param {KeptRecord} record */
  takeWrite(record) {
    const {key, kind} = record.note;
    if (!this.fresh) return this.apply(key, record);
    this.fresh.delete(key);
    if (kind === VALUE) this.fresh.set(key, record);
  }

  adoptFresh() {
    const {fresh} = this;
    if (!fresh) return;
    for (const key of this.values.keys()) if (!fresh.has(key)) this.apply(key, null);
    for (const [key, record] of fresh) this.apply(key, record);
    this.fresh = null;
    this.isReady = true;
  }

  /** @param {string} key @param {KeptRecord | null} record */
  apply(key, record) {
    const {values, changes} = this;
    const old = values.get(key);
    if (record && record.note.kind === VALUE) {
      // One write may be in two logs, and is sent again by a box that was behind.
      if (old && old.life === record.life && old.number === record.number) return;
      values.set(key, record);
    } else if (!values.delete(key)) {
      return;
    }
    changes.delete(key);
    if (values.has(key) || this.reported.has(key)) changes.set(key, record);
  }
}
