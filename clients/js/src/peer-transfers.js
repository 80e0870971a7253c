import {CongestionWindow} from "./congestion-window.js";
import {EightwayError} from "./error.js";
import {OPEN_TRANSFERS, PIECE} from "./limits.js";
import {Queue} from "./queue.js";
import {Incoming, Outgoing} from "./transfer.js";

/** @typedef {import("./frames.js").Frame} Frame */

/**
 * The streams and files that run between this life and one other. They travel as reliable signals,
 * and so survive whatever messages do.
 */
export class PeerTransfers {
  /**
   * @param {import("./roster-entry.js").RosterEntry} member
   * @param {import("./transfers.js").Transfers} all Those with every peer, which share the window.
   */
  constructor(member, all) {
    this.member = member;
    this.all = all;
    this.sendQueue = all.sendQueue;
    /** @type {Map<number, Outgoing>} */
    this.outgoing = new Map();
    this.offeredFiles = 0;
    /** @type {Queue<Outgoing>} One that fails stays here until its turn, and is then skipped. */
    this.unoffered = new Queue();
    /** @type {Map<number, Incoming>} */
    this.incoming = new Map();
    this.acceptedFiles = 0;
    /** @type {Set<Incoming>} Files that the app reads, and that wait for their first credit. */
    this.unaccepted = new Set();
    /** @type {Set<Outgoing>} Writers that have credit, and wait for room on the way. */
    this.blocked = new Set();
    /** @type {Set<Incoming>} */
    this.creditsDue = new Set();
    /** The reader's credits serve as its echoes. */
    this.congestion = new CongestionWindow(all.sendQueue.uplink.flow);
  }

  get isWaiting() {
    return this.blocked.size > 0 || this.creditsDue.size > 0;
  }

  /** How many bytes the next `data` may hold. Zero if it has to wait. */
  nextPieceSize() {
    const {congestion, sendQueue: {uplink, bulkLimit, hasRoomForBulk}, all: {busy}} = this;
    if (!hasRoomForBulk) return 0;
    // No peer gets all the room, so one that stops leaves some for the others.
    const sharers = busy.size + (busy.has(this) ? 0 : 1);
    congestion.age(uplink.now());
    congestion.share(sharers, Math.max(uplink.flow.batch / 4, bulkLimit / (sharers + 1)));
    return congestion.hasRoom ? Math.min(congestion.piece, PIECE, uplink.flow.window >> 2) : 0;
  }

  /** @param {number} count */
  sent(count) {
    this.congestion.send(count, this.sendQueue.uplink.now());
    this.all.busy.add(this);
  }

  /** @param {number} count @param {boolean} hasArrived False if that will never be reported. */
  settled(count, hasArrived) {
    if (count === 0) return;
    if (hasArrived) this.congestion.arrive(count, this.sendQueue.uplink.now());
    else this.congestion.forget(count);
    if (this.congestion.inFlight === 0) this.all.busy.delete(this);
  }

  /** @param {number} id @param {string} name @param {number | null} size */
  open(id, name, size) {
    const transfer = new Outgoing(this, id, name, size);
    this.outgoing.set(id, transfer);
    if (size === null) {
      transfer.offer();
    } else {
      this.unoffered.push(transfer);
      this.offerNext();
    }
    return transfer;
  }

  offerNext() {
    const {offeredFiles} = this.sendQueue.uplink.flow;
    while (this.unoffered.length > 0 && this.offeredFiles < offeredFiles) {
      const file = this.unoffered.shift();
      if (file.failure) continue;
      this.offeredFiles++;
      file.offer();
    }
  }

  /** @param {Incoming} file */
  accept(file) {
    if (this.holds(file)) this.unaccepted.add(file);
    this.acceptNext();
  }

  acceptNext() {
    for (const file of this.unaccepted) {
      if (this.acceptedFiles >= this.sendQueue.uplink.flow.acceptedFiles) return;
      this.unaccepted.delete(file);
      this.acceptedFiles++;
      file.raiseLimit();
    }
  }

  /**
   * Returns a transfer to offer the app, if the signal opens one.
   * @param {Frame} signal
   */
  handle(signal) {
    const {type, id} = signal;
    const incoming = this.incoming.get(id);
    const held = this.outgoing.get(id);
    const outgoing = held && held.isOffered ? held : null;
    const failure = () => new EightwayError(signal.reason, signal.message);
    if (type === "open" && !incoming) return this.admit(signal);
    if (type === "data" && incoming) incoming.take(signal.bytes);
    if (type === "end" && incoming) incoming.end(signal.digest);
    if (type === "abort" && incoming) incoming.fail(failure());
    if (type === "credit" && outgoing) outgoing.credit(signal);
    if (type === "done" && outgoing) outgoing.done();
    if (type === "reject" && outgoing) outgoing.fail(failure());
    return null;
  }

  /**
   * Ends what has not wholly arrived.
   * @param {EightwayError} error
   */
  interrupt(error) {
    // Those that wait go first, or each would get its turn only to fail.
    for (const file of [...this.unoffered, ...this.unaccepted]) file.cancel(error);
    this.unoffered = new Queue();
    for (const transfer of this.incoming.values()) if (!transfer.isEnded) transfer.cancel(error);
    for (const transfer of this.outgoing.values()) transfer.cancel(error);
  }

  advance() {
    // While signals wait, a credit stays here, where a later one replaces it.
    for (const transfer of this.creditsDue) {
      if (this.sendQueue.sends.length > 0) break;
      this.creditsDue.delete(transfer);
      const {isEnded, received, limit} = transfer;
      if (!isEnded) transfer.signal({type: "credit", received, limit});
    }
    if (this.blocked.size === 0 || this.nextPieceSize() === 0) return;
    for (const transfer of this.blocked) transfer.change.wakeWaiters();
    this.blocked.clear();
  }

  /** @param {Frame} signal */
  admit({id, name, size}) {
    // Credit could not go back across a one-way bridge.
    if (!this.member.isReachedBy("")) return null;
    const transfer = new Incoming(this, id, name, size === 0 ? null : size - 1);
    this.incoming.set(id, transfer);
    if (this.incoming.size <= OPEN_TRANSFERS) return transfer;
    const problem = `the reader has ${OPEN_TRANSFERS} streams and files of this peer open`;
    transfer.cancel(new EightwayError("busy", problem), true);
    return null;
  }

  /** @param {Frame} signal @param {boolean} isProvoked */
  signal(signal, isProvoked = false) {
    this.sendQueue.signal(this.member, signal, isProvoked);
  }

  /** @param {Outgoing} transfer */
  block(transfer) {
    this.blocked.add(transfer);
    this.all.wait(this);
  }

  /** @param {Incoming} transfer */
  oweCredit(transfer) {
    if (!this.holds(transfer)) return;
    this.creditsDue.add(transfer);
    this.all.wait(this);
  }

  /**
   * Whether it is not over yet.
   * @param {{id: number}} transfer
   */
  holds(transfer) {
    const {id} = transfer;
    return this.outgoing.get(id) === transfer || this.incoming.get(id) === transfer;
  }

  /** @param {{id: number}} transfer */
  forget(transfer) {
    const outgoing = this.outgoing.get(transfer.id);
    const incoming = this.incoming.get(transfer.id);
    this.all.stalls.delete(transfer);
    if (outgoing && outgoing === transfer) {
      this.outgoing.delete(transfer.id);
      this.blocked.delete(outgoing);
      this.settled(outgoing.sent - outgoing.received, outgoing.isDone);
      if (outgoing.size !== null && outgoing.isOffered) this.offeredFiles--;
      outgoing.change.wakeWaiters();
      this.offerNext();
    } else if (incoming && incoming === transfer) {
      this.incoming.delete(transfer.id);
      this.creditsDue.delete(incoming);
      this.unaccepted.delete(incoming);
      if (incoming.size !== null && incoming.limit > 0) this.acceptedFiles--;
      incoming.change.wakeWaiters();
      this.acceptNext();
    }
  }
}
