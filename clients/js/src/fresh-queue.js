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
  shift() {
    const {batch} = this.entries.shift();
    this.cost -= batch.cost;
    return batch;
  }

  shedLate() {
    if (this.isEmpty) return;
    // Room comes back once a round trip.
    const oldest = this.uplink.now() - 300 - Math.min(this.uplink.roundTrip, 700);
    while (!this.isEmpty && this.entries.at(0).since <= oldest) this.onShed(this.shift());
  }

  shedAll() {
    while (!this.isEmpty) this.onShed(this.shift());
  }
}
