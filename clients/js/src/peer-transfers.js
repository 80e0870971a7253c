import {EightwayError} from "./error.js";
import {BULK_IN_FLIGHT, OPEN_TRANSFERS} from "./limits.js";
import {Incoming, Outgoing} from "./transfer.js";

/** @typedef {import("./frames.js").Frame} Frame */

/**
 * The streams and files that run between this life and one other. They travel as reliable signals,
 * and so survive whatever messages do.
 */
export class PeerTransfers {
  /**
   * @param {import("./roster-entry.js").RosterEntry} member
   * @param {import("./send-queue.js").SendQueue} sendQueue
   */
  constructor(member, sendQueue) {
    this.member = member;
    this.sendQueue = sendQueue;
    /** @type {Map<number, Outgoing>} */
    this.outgoing = new Map();
    /** @type {Map<number, Incoming>} */
    this.incoming = new Map();
    /** @type {Set<Outgoing>} Writers that have credit, and wait for room on the way. */
    this.blocked = new Set();
    /** @type {Set<Incoming>} */
    this.creditsDue = new Set();
    this.inFlight = 0;
  }

  get hasRoom() {
    return this.inFlight < BULK_IN_FLIGHT && this.sendQueue.hasRoomForBulk;
  }

  /** @param {number} id @param {string} name @param {number | null} size */
  open(id, name, size) {
    const transfer = new Outgoing(this, id, name, size);
    this.outgoing.set(id, transfer);
    transfer.signal({type: "open", size: size === null ? 0 : size + 1, name});
    return transfer;
  }

  /**
   * Returns a transfer to offer the app, if the signal opens one.
   * @param {Frame} signal
   */
  handle(signal) {
    const {type, id} = signal;
    const incoming = this.incoming.get(id);
    const outgoing = this.outgoing.get(id);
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
    if (!this.hasRoom) return;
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
    this.sendQueue.uplink.wantTurn();
  }

  /** @param {Incoming} transfer */
  oweCredit(transfer) {
    if (this.incoming.get(transfer.id) === transfer) this.creditsDue.add(transfer);
    this.sendQueue.uplink.wantTurn();
  }

  /**
   * Returns whether it was still open.
   * @param {{id: number}} transfer
   */
  forget(transfer) {
    const outgoing = this.outgoing.get(transfer.id);
    const incoming = this.incoming.get(transfer.id);
    if (outgoing && outgoing === transfer) {
      this.outgoing.delete(transfer.id);
      this.blocked.delete(outgoing);
      this.inFlight -= outgoing.sent - outgoing.received;
      outgoing.change.wakeWaiters();
    } else if (incoming && incoming === transfer) {
      this.incoming.delete(transfer.id);
      this.creditsDue.delete(incoming);
      incoming.change.wakeWaiters();
    }
    return transfer === outgoing || transfer === incoming;
  }
}
