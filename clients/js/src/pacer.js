import {CongestionWindow} from "./congestion-window.js";

/**
 * Keeps the queue short on the way to the relay, wherever it would form. A *mark* follows what is
 * written, and the relay's *echo* of it says that all that has arrived. It needs no timer.
 */
export class Pacer {
  /** @param {import("./limits.js").FlowLimits} flow */
  constructor(flow) {
    this.window = new CongestionWindow(flow);
    /** Written since the last mark, and from when. */
    this.unmarked = 0;
    this.unmarkedSince = 0;
    this.isProbeDue = true;
    this.lastProbe = 0;
  }

  /**
   * Whether more may join the `waiting` bytes of the next write. A write is kept to about a piece,
   * since nothing in a TLS record can be read until all of it has come.
   * @param {number} waiting
   */
  hasRoom(waiting) {
    const {piece, size, inFlight, departures} = this.window;
    if (waiting >= piece) return false;
    const load = inFlight + this.unmarked + waiting;
    // One frame that is larger than the window would leave the path idle while its echo returns.
    return load < size || (!this.isProbeDue && departures.length === 1 && load < 4 * size);
  }

  /**
   * A mark to write by itself before `count` bytes, now and then. Large frames alone would never
   * show the round trip of an empty path.
   * @param {number} count @param {number} now
   */
  probeBefore(count, now) {
    if (!this.isProbeDue || this.window.inFlight > 0 || count <= 2 * this.window.slice) return null;
    this.isProbeDue = false;
    this.lastProbe = now;
    this.count(0, now);
    return this.mark(now);
  }

  /**
   * Counts a write that is about to be made, and returns the mark to end it with, if one is due.
   * @param {number} count @param {number} now
   */
  markAfter(count, now) {
    const {window} = this;
    window.age(now);
    if (now >= this.lastProbe + Math.max(2000, 8 * window.lastRoundTrip)) this.isProbeDue = true;
    this.count(count, now);
    const interval = window.inFlight === 0 ? window.size / 2 : window.piece;
    const fills = window.hasRoom && window.inFlight + this.unmarked >= window.size;
    // The first goes at once, so that the round trip is known.
    return window.sent === 0 || fills || this.unmarked >= interval ? this.mark(now) : null;
  }

  /**
   * An echo of no mark that is outstanding is ignored.
   * @param {number} mark @param {number} now
   */
  echoed(mark, now) {
    const {sent, inFlight} = this.window;
    const arrived = mark - (sent - inFlight);
    if (arrived > 0 && mark <= sent) this.window.arrive(arrived, now);
  }

  /** @param {number} count @param {number} now */
  count(count, now) {
    if (this.unmarked === 0) this.unmarkedSince = now;
    this.unmarked += count;
  }

  /**
   * A mark's number is the count of bytes so far, and one for each mark.
   * @param {number} now
   */
  mark(now) {
    this.window.send(this.unmarked + 1, now, this.unmarkedSince);
    this.unmarked = 0;
    return this.window.sent;
  }
}
