import {EightwayError, asError} from "./error.js";
import {KEEPING, hasFeature} from "./features.js";
import {Fetch} from "./fetch.js";
import {OPEN_FETCHES, OPEN_SHARES} from "./limits.js";
import {neverKept, relayCannotKeep} from "./notes.js";
import {Queue} from "./queue.js";
import {Share} from "./share.js";

/** @typedef {import("./store-task.js").StoreTask} StoreTask */

/**
 * One life's requests to its box's store. They last as long as the app wants them, and are made
 * again, from where they had got to, on each box that seats the life.
 */
export class StoreClient {
  /**
   * @param {number} slot @param {import("./uplink.js").Uplink} uplink
   * @param {boolean} isNamed Whether the session is one that a box may keep.
   */
  constructor(slot, uplink, isNamed) {
    this.slot = slot;
    this.uplink = uplink;
    /** @type {StoreTask[]} Oldest first. */
    this.tasks = [];
    /** @type {Queue<StoreTask>} */
    this.queuedFetches = new Queue();
    /** @type {Queue<StoreTask>} */
    this.queuedShares = new Queue();
    this.isLive = false;
    /** @type {EightwayError | null} Why no task can be started. */
    this.refusal = isNamed ? null : neverKept();
    this.lastWriter = 0;
  }

  get shares() {
    return [...this.tasks.filter((task) => task instanceof Share), ...this.queuedShares];
  }

  /** Like a flush, a share does not wait for a relay for ever. */
  get deadline() {
    const {transport, offlineSince, terms} = this.uplink;
    return transport || this.shares.length === 0 ? Infinity : offlineSince + terms.grace;
  }

  /**
   * One that cannot be made has its failure at once.
   * @template {StoreTask} Task
   * @param {Task} task
   */
  start(task) {
    if (this.refusal) task.end(this.refusal);
    else if (task instanceof Fetch) this.queuedFetches.push(task);
    else if (task instanceof Share) this.queuedShares.push(task);
    else this.tasks.push(task);
    this.uplink.wantTurn();
    return task;
  }

  /** @param {import("./frames.js").Frame} answer It may be for another life. */
  handle(answer) {
    const task = this.tasks.find(({id}) => id === answer.id);
    if (!task) return;
    try {
      task.handle(answer);
    } catch (error) {
      task.end(asError(error, "protocol"));
    }
    task.change.wakeWaiters();
  }

  resume() {
    this.isLive = true;
    this.wake();
  }

  /** For a new seat or a `clock`, after either of which the relay may keep. */
  wake() {
    for (const task of this.tasks) {
      if (task.isResting) this.uplink.wantTurn();
      task.isResting = false;
    }
  }

  suspend() {
    this.isLive = false;
    for (const task of this.tasks) task.forgetRequest();
  }

  /** @param {EightwayError} error */
  failAll(error) {
    this.suspend();
    this.refusal = error;
    for (const task of [...this.tasks, ...this.queuedFetches, ...this.queuedShares]) task.end(error);
    this.advance();
  }

  /** @param {EightwayError} error */
  failShares(error) {
    for (const share of this.shares) share.end(error);
  }

  advance() {
    const {uplink, queuedFetches, queuedShares} = this;
    if (this.tasks.length + queuedFetches.length + queuedShares.length === 0) return;
    if (uplink.now() >= this.deadline) {
      const problem = `no relay could be reached for ${uplink.terms.grace / 1000} s`;
      this.failShares(new EightwayError("unreachable", problem));
    }
    const canKeep = hasFeature(uplink.relayFeatures, KEEPING);
    if (this.isLive && !canKeep) this.failShares(relayCannotKeep());
    this.tasks = this.tasks.filter(({isOver}) => !isOver);
    this.admit(queuedFetches, Fetch, OPEN_FETCHES);
    this.admit(queuedShares, Share, OPEN_SHARES);
    if (!this.isLive) return;
    for (const task of this.tasks) {
      if (task.id !== null || task.isResting) continue;
      const mustWait = task instanceof Share && uplink.openShares >= OPEN_SHARES;
      if (!canKeep) task.refuse(relayCannotKeep());
      else if (!mustWait) task.request(++uplink.lastRequest);
    }
  }

  /** @param {Queue<StoreTask>} queue @param {Function} Kind @param {number} most */
  admit(queue, Kind, most) {
    let count = this.tasks.filter((task) => task instanceof Kind).length;
    while (count < most && queue.length > 0) {
      const task = queue.shift();
      if (task.isOver) continue;
      this.tasks.push(task);
      count++;
    }
  }

  /** Writes one chunk of some share, and returns whether there was one and room for it. */
  writeNext() {
    const {tasks} = this;
    if (tasks.length === 0 || !this.isLive || !this.uplink.hasRoom) return false;
    for (let tried = 0; tried < tasks.length; tried++) {
      this.lastWriter = (this.lastWriter + 1) % tasks.length;
      const task = tasks[this.lastWriter];
      if (task instanceof Share && task.writeChunk()) return true;
    }
    return false;
  }
}
