import {Reader, Writer, hex, unhex} from "./bytes.js";
import {invalid} from "./error.js";
import {bool, list, positions, record, run} from "./fields.js";
import {LOGS} from "./limits.js";
import {isKeyed} from "./notes.js";

/**
 * @typedef {import("./fields.js").Position} Position
 * @typedef {import("./fields.js").Run} Run
 * @typedef {import("./records.js").KeptRecord} KeptRecord
 */

const PREFIX = "ewc1-";
const SENDERS = 4096;
const RUNS_PER_SENDER = 16;

const layout = record({started: bool, positions, runs: list(run, SENDERS * RUNS_PER_SENDER)});

/** @param {unknown} text @returns {{started: boolean, positions: Position[], runs: Run[]}} */
function decode(text) {
  const problem = invalid(`this is not a whole cursor, which starts with ${PREFIX}`);
  if (typeof text !== "string" || !text.startsWith(PREFIX)) throw problem;
  const digits = text.slice(PREFIX.length);
  if (digits.length % 2 === 1 || /[^0-9a-f]/i.test(digits)) throw problem;
  try {
    return layout.read(new Reader(unhex(digits)));
  } catch (error) {
    throw problem;
  }
}

/**
 * What a reader has had. The positions tell any box where to go on. A sender that failed over may
 * have one message in two logs, so the runs say what has been had of each sender.
 */
export class Cursor {
  constructor() {
    /** False until a box has said where the reader starts. */
    this.isStarted = false;
    /** @type {Map<number, Position>} */
    this.byLog = new Map();
    /** @type {Map<string, Run[]>} By life, oldest first. */
    this.runs = new Map();
  }

  /** @param {string} text */
  static parse(text) {
    const {started, positions, runs} = decode(text);
    const cursor = new Cursor();
    if (started) cursor.move(positions);
    for (const run of runs) cursor.add(run);
    return cursor;
  }

  get positions() {
    return [...this.byLog.values()].sort((a, b) => a.log - b.log);
  }

  toString() {
    const to = new Writer();
    const runs = [...this.runs.values()].flat();
    layout.write(to, {started: this.isStarted, positions: this.positions, runs});
    return PREFIX + hex(to.written);
  }

  /**
   * How many of the record's messages have been had, from this log or another.
   * @param {KeptRecord} record
   */
  had({life, number}) {
    let most = 0;
    for (const {first, last, count} of this.runs.get(life) || []) {
      if (first <= number && number <= last) most = number < last ? Infinity : Math.max(most, count);
    }
    return most;
  }

  /** @param {Run} run */
  add(run) {
    const {runs} = this;
    const known = runs.get(run.life) || [];
    const place = known.findIndex(({first}) => first === run.first);
    if (place < 0) known.push(run);
    else if ((run.last - known[place].last || run.count - known[place].count) > 0) known[place] = run;
    if (known.length > RUNS_PER_SENDER) known.shift();
    runs.delete(run.life);
    runs.set(run.life, known);
    if (runs.size > SENDERS) runs.delete(runs.keys().next().value);
  }

  /**
   * So many of the record's messages have been had.
   * @param {KeptRecord} record @param {number} count
   */
  pass({entry: {log, stamp}, life, first, number, note, messages}, count = messages.length) {
    if (!isKeyed(note)) this.add({life, first, last: number, count});
    if (count < messages.length) return;
    const old = this.byLog.get(log) || {log, messages: 0, keys: 0};
    this.move([isKeyed(note) ? {...old, keys: stamp} : {...old, messages: stamp}]);
  }

  /** @param {Position[]} changed */
  move(changed) {
    const {byLog} = this;
    this.isStarted = true;
    for (const position of changed) byLog.set(position.log, position);
    if (byLog.size <= LOGS) return;
    const oldest = [...byLog.values()].sort((a, b) => a.messages - b.messages || a.log - b.log);
    for (const {log} of oldest.slice(0, -LOGS)) byLog.delete(log);
  }
}
