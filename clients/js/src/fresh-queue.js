import {Queue} from "./queue.js";

/** @typedef {import("./send-window.js").Batch} Batch */

/** Unreliable batches that wait for room. They wait only briefly: one that is late is shed. */
export class FreshQueue {
  /** @param {import("./uplink.js").Uplink} uplink @param {(batch: Batch) => void} onShed */
  constructor(uplink, onShed) {
    this.uplink = uplink;
    this.onShed = onShed;
    /** @type {Queue<{batch: Batch, since: number}>} */
    this.entries = new Queue();
    this.cost = 0;
    /** How much of the first has gone in slices. */
    this.offset = 0;
  }

  get isEmpty() {
    return this.entries.length === 0;
  }

  /** @param {Batch} batch */
  push(batch) {
    if (this.cost >= this.uplink.flow.congestion) return this.onShed(batch);
    this.entries.push({batch, since: this.uplink.now()});
    this.cost += batch.cost;
  }

  /** It must not be empty. */
  get first() {
    return this.entries.at(0).batch;
  }

  /** @param {number} count So many more bytes of the first have been sent. */
  advance(count) {
    this.offset += count;
    if (this.offset >= this.first.writer.length) this.shift();
  }

  shedLate() {
    while (!this.isEmpty) {
      // Room comes back once a round trip. One that is partly sent is worth a longer wait.
      const lifetime = this.offset > 0 ? 2000 : 300 + Math.min(this.uplink.roundTrip, 700);
      if (this.uplink.now() < this.entries.at(0).since + lifetime) return;
      this.onShed(this.shift());
    }
  }

  shedAll() {
    while (!this.isEmpty) this.onShed(this.shift());
  }

  shift() {
    const {batch} = this.entries.shift();
    this.cost -= batch.cost;
    this.offset = 0;
    return batch;
  }
}
