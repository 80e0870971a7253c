import {LONGEST_ROUND_TRIP} from "./limits.js";
import {Queue} from "./queue.js";

/**
 * @typedef {{bytes: number, arrival: number, departure: number}} Progress
 *   How much has arrived, when that was learned, and when the last of it had left.
 * @typedef {{end: number, count: number, time: number, load: number, progress: Progress}} Departure
 *   `load` is how much was on its way, itself included.
 */

/** In bytes a second, for a path that has not been filled lately: 64 kbit/s. */
const ASSUMED_RATE = 8000;
const LONG_PATH = 80;
const MOST_DEPARTURES = 256;

/** @param {boolean} wasFull */
const newPeriod = (wasFull) => ({rate: 0, wasFull, shortestTrip: Infinity});

/** @param {{shortestTrip: number}} period @param {number} time */
const wasOver = ({shortestTrip}, time) => shortestTrip > time && shortestTrip < Infinity;

/**
 * How much may be on its way over one path: enough to keep the path busy, and so little more that
 * what is sent next does not wait long behind it.
 *
 * As in BBR, that is the best recent rate of delivery times the shortest round trip and a margin.
 * One late answer changes neither, so jitter is not taken for a queue. On a long path it grows past
 * that only while answers show no queue, since a burst would overflow some router.
 */
export class CongestionWindow {
  /** @param {import("./limits.js").FlowLimits} flow */
  constructor({slice, inFlight}) {
    this.slice = slice;
    /** The size, and the part of it that is sent at a time. */
    this.size = 0;
    this.piece = 0;
    this.smallest = Math.min(inFlight, 2.5 * slice);
    this.largest = inFlight;
    this.isBulk = false;
    this.sharers = 1;
    this.sent = 0;
    this.inFlight = 0;
    /** @type {Queue<Departure>} */
    this.departures = new Queue();
    /** @type {Progress} */
    this.progress = {bytes: 0, arrival: 0, departure: 0};
    this.isMeasured = false;
    /** With no queue on the way. Zero until something has arrived. */
    this.roundTrip = 0;
    this.lastRoundTrip = 0;
    this.jitter = 0;
    /** The best rate, in bytes a second, of this period and of the one before. */
    this.current = newPeriod(false);
    this.previous = newPeriod(false);
    this.periodStart = 0;
    /** @type {number | null} Since when one piece goes at a time, to see the path with no queue. */
    this.drainingSince = null;
    this.nextDrain = 0;
    /** By how much the last to arrive was larger than a piece. */
    this.excess = 0;
    this.resize();
  }

  get hasRoom() {
    return this.inFlight < this.size;
  }

  /** The queue that it aims at. The wait behind a slice or two is not jitter. */
  get margin() {
    const rate = Math.max(this.current.rate, this.previous.rate, ASSUMED_RATE);
    const jitter = Math.min(4 * this.jitter - (2000 * this.slice) / rate, 300);
    // The time that a large frame itself takes is no queue.
    const own = Math.min((1000 * this.excess) / rate, 500);
    // Here a late answer may mean a busy machine, which smaller pieces would only make busier.
    const leeway = this.roundTrip < LONG_PATH || this.sharers > 1 ? 200 : 0;
    return 50 + Math.max(Math.min(this.roundTrip / 4, 200), jitter, leeway) + own;
  }

  /**
   * For one of `count` windows of bulk, whose paths may be the same.
   * @param {number} count @param {number} limit
   */
  share(count, limit) {
    this.isBulk = true;
    this.sharers = count;
    this.smallest = Math.min(limit, Math.max(this.slice / 2, (2.5 * this.slice) / count));
    this.largest = limit;
    this.resize();
  }

  /**
   * @param {number} count @param {number} now
   * @param {number} since When the first of the bytes left, if they left bit by bit.
   */
  send(count, now, since = now) {
    const {departures} = this;
    this.age(now);
    if (this.inFlight === 0) this.progress = {...this.progress, arrival: since, departure: since};
    this.sent += count;
    this.inFlight += count;
    const departure = {end: this.sent, count, time: now, load: this.inFlight, progress: this.progress};
    if (departures.length < MOST_DEPARTURES) departures.push(departure);
    else Object.assign(departures.at(departures.length - 1), departure);
    if (!this.hasRoom) this.current.wasFull = true;
  }

  /** @param {number} count @param {number} now */
  arrive(count, now) {
    const bytes = this.progress.bytes + count;
    const departure = this.forget(count);
    if (!departure) return void (this.progress = {...this.progress, bytes});
    this.age(now);
    const {time, load, progress: before} = departure;
    // Answers that come in a bunch say nothing faster than the pace of sending.
    const elapsed = Math.max(now - before.arrival, time - before.departure, 1);
    this.current.rate = Math.max(this.current.rate, (1000 * (bytes - before.bytes)) / elapsed);
    this.progress = {bytes, arrival: now, departure: time};
    this.excess = Math.max(0, departure.count - this.piece);
    this.measure(now - time, load);
    if (this.drainingSince !== null && time >= this.drainingSince) {
      this.drainingSince = null;
      this.periodStart = now;
    }
    this.resize(count);
  }

  /**
   * Takes bytes off the path without measuring it. Returns the last departure that they complete.
   * @param {number} count
   */
  forget(count) {
    const {departures} = this;
    this.inFlight -= count;
    let last = null;
    while (departures.length > 0 && departures.at(0).end <= this.sent - this.inFlight) {
      last = departures.shift();
    }
    return last;
  }

  /**
   * Forgets rates that are no longer recent.
   * @param {number} now
   */
  age(now) {
    const {current, previous, roundTrip, margin} = this;
    const length = Math.max(1000, 3 * roundTrip);
    if (now < this.periodStart + length || this.drainingSince !== null) return;
    // If every answer is late and the rate falls, the path may have become longer.
    const usual = 2 * roundTrip + margin;
    const isLate = wasOver(current, wasOver(previous, usual) ? usual : 2 * usual);
    // A steady queue may be such a path too. Looking costs little if it is short or all but idle.
    const mayLook = this.size <= this.smallest || roundTrip < LONG_PATH && this.sharers === 1;
    const isStalled = mayLook && now >= this.nextDrain && wasOver(current, roundTrip + 0.6 * margin);
    if (current.wasFull && (isLate && current.rate < 0.9 * previous.rate || isStalled)) {
      this.drainingSince = now;
      this.nextDrain = now + 10000;
    }
    this.previous = now < this.periodStart + 2 * length ? current : newPeriod(!this.hasRoom);
    this.current = newPeriod(!this.hasRoom);
    this.periodStart = now;
    this.resize();
  }

  /** @param {number} trip @param {number} load */
  measure(trip, load) {
    // Bulk goes from end to end: over each peer's hop, and perhaps a link between their relays.
    const longest = (this.isBulk ? 3 : 1) * LONGEST_ROUND_TRIP;
    this.current.shortestTrip = Math.min(this.current.shortestTrip, trip);
    if (this.isMeasured) this.jitter += (Math.abs(trip - this.lastRoundTrip) - this.jitter) / 16;
    if (!this.isMeasured || trip < this.roundTrip) {
      this.roundTrip = Math.min(trip, longest);
    } else if (load <= Math.min(this.smallest, 1.5 * this.slice)) {
      // So little is no queue, so the path has become longer. Unless it is asked, it may be a stall.
      const most = this.drainingSince === null ? 4 * this.roundTrip + 500 : longest;
      this.roundTrip = Math.min(trip, most, longest);
    }
    this.lastRoundTrip = trip;
    this.isMeasured = true;
  }

  resize(arrived = 0) {
    const {current, previous, roundTrip, margin, size} = this;
    const queue = this.lastRoundTrip - roundTrip;
    const assumed = ASSUMED_RATE / this.sharers / 1000;
    // A low rate is the path's own only if filling the window has made a queue.
    const isProven = previous.wasFull && queue > 50;
    const perMillisecond = Math.max(current.rate / 1000, previous.rate / 1000, isProven ? 0 : assumed);
    // A sender that does not fill it gets room for bursts.
    const wasFull = this.isBulk || previous.wasFull || current.wasFull;
    let wanted = perMillisecond * (2 * roundTrip + (wasFull ? margin : 400));
    if (this.isBulk) {
      // Its round trip includes the time that one slice takes, which is no reason for a queue.
      wanted -= Math.min(2 * this.slice, perMillisecond * roundTrip);
    } else if (roundTrip >= LONG_PATH) {
      const change = queue <= 0.6 * margin ? arrived : queue > margin ? -arrived / 4 : 0;
      const step = Math.max(size + arrived, assumed * (2 * roundTrip + margin));
      const steady = Math.min(perMillisecond * (roundTrip + margin), step);
      wanted = Math.min(wanted, Math.max(steady, size + change));
    }
    this.size = Math.floor(this.drainingSince === null
      ? Math.min(Math.max(wanted, this.smallest), this.largest)
      : Math.min(this.slice, this.smallest));
    const part = this.size >> (this.isBulk && this.sharers === 1 ? 3 : 2);
    this.piece = Math.max(Math.min(this.slice, this.size), part);
    if (roundTrip < LONG_PATH || this.sharers > 1) return;
    this.piece = Math.min(this.piece, Math.max(this.slice, Math.floor(125 * perMillisecond)));
  }
}
