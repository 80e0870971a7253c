import {Reader, Writer, hex, unhex} from "./bytes.js";
import {invalid} from "./error.js";
import {bool, extended, list, positions, reach, run, text} from "./fields.js";
import {LOGS} from "./limits.js";
import {isSameName} from "./names.js";
import {isKeyed} from "./notes.js";

/**
 * @typedef {import("./fields.js").Position} Position
 * @typedef {import("./fields.js").Reach} Reach
 * @typedef {import("./fields.js").Run} Run
 * @typedef {import("./records.js").KeptRecord} KeptRecord
 * @typedef {{session: string, topics: Reach}} Tail What a cursor is for.
 */

const PREFIX = "ewc1-";
const SENDERS = 4096;
const RUNS_PER_SENDER = 16;

const layout = extended(
  {started: bool, positions, runs: list(run, SENDERS * RUNS_PER_SENDER)},
  {session: text, topics: reach});

/** @param {Reach} a @param {Reach} b */
function isSameReach(a, b) {
  if (a === true || b === true) return a === b;
  const [ours, theirs] = [new Set(a || []), new Set(b || [])];
  return ours.size === theirs.size && [...ours].every((topic) => theirs.has(topic));
}

/**
 * @param {unknown} text
 * @returns {{started: boolean, positions: Position[], runs: Run[]} & Partial<Tail>}
 */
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
    /** @type {Tail | null} */
    this.tail = null;
  }

  /** @param {string} text */
  static parse(text) {
    const {started, positions, runs, session, topics = true} = decode(text);
    const cursor = new Cursor();
    if (started) cursor.move(positions);
    for (const run of runs) cursor.add(run);
    if (session !== undefined) cursor.tail = {session, topics};
    return cursor;
  }

  /**
   * Positions pass over all that was not asked for, so any other reader would miss that.
   * @param {string} session `SERVICE/SESSION` @param {Reach} topics
   */
  bind(session, topics) {
    const own = this.tail || {session, topics};
    const isElsewhere = !isSameName(own.session, session);
    if (isElsewhere || !isSameReach(own.topics, topics)) {
      const origin = isElsewhere ? own.session : `${own.session}, with other topics`;
      throw invalid(`this cursor is from ${origin}: a cursor is for one session and one list of topics`);
    }
    this.tail = {session, topics};
  }

  get positions() {
    return [...this.byLog.values()].sort((a, b) => a.log - b.log);
  }

  toString() {
    const to = new Writer();
    const runs = [...this.runs.values()].flat();
    layout.write(to, {started: this.isStarted, positions: this.positions, runs, ...this.tail});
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
