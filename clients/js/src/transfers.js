import {utf8} from "./bytes.js";
import {EightwayError, checkSize} from "./error.js";
import {TRANSFERS, hasFeature} from "./features.js";
import {LABEL} from "./limits.js";
import {PeerTransfers} from "./peer-transfers.js";
import {StallWatch} from "./stall-watch.js";

/** @typedef {import("./roster-entry.js").RosterEntry} RosterEntry */

/** A life's streams and files, by the peer at the other end. */
export class Transfers {
  /** @param {import("./send-queue.js").SendQueue} sendQueue */
  constructor(sendQueue) {
    this.sendQueue = sendQueue;
    /** @type {Map<RosterEntry, PeerTransfers>} */
    this.peers = new Map();
    /** @type {Set<PeerTransfers>} Those that have something to do in a turn. */
    this.waiting = new Set();
    /** @type {Set<PeerTransfers>} Those that have bytes on their way. */
    this.busy = new Set();
    this.stalls = new StallWatch(sendQueue.uplink);
    this.lastID = 0;
  }

  /** Whether a writer to a peer that is not stuck waits for the window. */
  get isWaitingForWindow() {
    const {hasRoomForBulk, sender} = this.sendQueue;
    return !hasRoomForBulk &&
      [...this.waiting].some((p) => p.blocked.size > 0 && !sender.stuck.has(p.member));
  }

  /** @param {string} to @param {string} name @param {number | null} size */
  open(to, name, size) {
    checkSize("the name", utf8(name).length, LABEL);
    const refusal = this.sendQueue.rights.transferRefusal(size);
    if (refusal) throw refusal;
    const member = this.sendQueue.roster.recipient(to, "");
    if (!hasFeature(member.features, TRANSFERS)) {
      const who = `${JSON.stringify(member.snapshot.name)} (${to})`;
      throw new EightwayError("unsupported", `the client of ${who} takes no streams or files`);
    }
    return this.peer(member).open(++this.lastID, name, size);
  }

  /** @param {RosterEntry} member */
  peer(member) {
    const peer = this.peers.get(member) || new PeerTransfers(member, this);
    this.peers.set(member, peer);
    return peer;
  }

  /** @param {RosterEntry} member @param {EightwayError} error */
  interrupt(member, error) {
    const peer = this.peers.get(member);
    if (peer) peer.interrupt(error);
  }

  /**
   * What has wholly arrived can still be read, for as long as the app holds it.
   * @param {RosterEntry} member @param {EightwayError} error
   */
  depart(member, error) {
    this.interrupt(member, error);
    this.peers.delete(member);
  }

  /** Ends the outgoing ones that the rights no longer allow. */
  failForbidden() {
    for (const {unoffered, outgoing} of this.peers.values()) {
      // Those that wait go first, or each would get its turn only to fail.
      for (const transfer of [...unoffered, ...outgoing.values()]) {
        const refusal = this.sendQueue.rights.transferRefusal(transfer.size);
        if (refusal) transfer.cancel(refusal);
      }
    }
  }

  /** @param {EightwayError} error */
  failAll(error) {
    for (const member of this.peers.keys()) this.depart(member, error);
  }

  /** @param {PeerTransfers} peer */
  wait(peer) {
    this.waiting.add(peer);
    this.sendQueue.uplink.wantTurn();
  }

  advance() {
    this.stalls.advance();
    for (const peer of this.waiting) {
      peer.advance();
      if (!peer.isWaiting) this.waiting.delete(peer);
    }
  }
}
