import {EightwayError} from "./error.js";
import {MERGE_RETRY, SESSION_PEERS} from "./limits.js";
import {Ticket} from "./ticket.js";

/**
 * @typedef {import("../index").Member} Member
 * @typedef {object} ReceivedInvitation An invitation that an advertiser has been sent.
 * @property {import("./roster-entry.js").RosterEntry} member The inviter as a browser.
 * @property {string} life The inviter in its private session.
 * @property {number} id
 * @property {Uint8Array} context
 * @property {number} timeout
 * @property {number} deadline
 * @typedef {object} PendingInvitation
 * @property {Ticket} ticket
 * @property {Member} snapshot
 * @property {number} deadline
 * @property {number} [id] If this side invited.
 * @property {string} [knocker] The one life that this side's invitation admits, once it has knocked.
 * @property {string} [life] To merge with, if this side accepted.
 */

/** One that is accepted at the last moment still has this long to connect. */
const TIME_TO_CONNECT = 5000;
/** A life that left for one of these did not choose to, and may come back with no invitation. */
const OUTAGES = ["timeout", "unknown_service"];

/** The peers that one private session is waiting for, because it invited them or accepted. */
export class Invitations {
  /**
   * @param {number} slot
   * @param {import("./uplink.js").Uplink} uplink
   * @param {import("./roster-sync.js").RosterSync} rosterSync
   * @param {import("./receiver.js").Receiver} receiver
   */
  constructor(slot, uplink, rosterSync, receiver) {
    this.slot = slot;
    this.uplink = uplink;
    this.rosterSync = rosterSync;
    this.receiver = receiver;
    /** @type {Set<PendingInvitation>} */
    this.waits = new Set();
    this.nextMerge = Infinity;
  }

  get deadline() {
    return Math.min(this.nextMerge, ...[...this.waits].map((wait) => wait.deadline));
  }

  /** @param {Member} snapshot @param {number} id @param {number} timeout */
  expect(snapshot, id, timeout) {
    return this.add({ticket: new Ticket(), snapshot, id, deadline: this.uplink.now() + timeout});
  }

  /** @param {ReceivedInvitation} invited */
  accept({member, life, deadline}) {
    this.mergeSoon();
    deadline = Math.max(deadline, this.uplink.now() + TIME_TO_CONNECT);
    return this.add({ticket: new Ticket(), snapshot: member.snapshot, life, deadline});
  }

  /**
   * That life asks to merge with this session. One that may not is told nothing.
   * @param {string} life
   */
  knocked(life) {
    if (!this.claimInvitation(life) && !this.isMember(life)) return;
    this.uplink.send({type: "merge", slot: this.slot, lives: [life]});
  }

  /**
   * Whether it is in the session, or was until an outage.
   * @param {string} life
   */
  isMember(life) {
    const {byLife, departed} = this.rosterSync.roster;
    const member = byLife.get(life) || departed.get(life);
    return !!member && !member.isRefused && (byLife.has(life) || OUTAGES.includes(member.leftReason));
  }

  /**
   * Returns whether an open invitation, in either direction, admits that life.
   * @param {string} life
   */
  claimInvitation(life) {
    const open = [...this.waits].filter(({deadline}) => this.uplink.now() < deadline);
    if (open.some((wait) => wait.life === life || wait.knocker === life)) return true;
    const unused =
      open.find((wait) => !wait.life && !wait.knocker && wait.snapshot.id === life.slice(0, 32));
    if (unused) unused.knocker = life;
    return !!unused;
  }

  mergeSoon() {
    this.nextMerge = this.uplink.now();
  }

  /** @param {EightwayError} error @param {(wait: PendingInvitation) => boolean} isOver */
  fail(error, isOver = () => true) {
    for (const wait of this.waits) if (isOver(wait)) this.end(wait, error);
  }

  advance() {
    const now = this.uplink.now();
    for (const wait of this.waits) {
      const arrival = this.arrival(wait);
      if (arrival && arrival.isRefused) {
        this.end(wait, new EightwayError("refused", "the other peer would not accept this one"));
      } else if (arrival) {
        this.end(wait);
      } else if (now >= wait.deadline) {
        this.end(wait, new EightwayError("timeout", "the invitation was not answered in time"));
      }
    }
    if (now < this.nextMerge) return;
    // The relay takes any `merge` as the answer to a knock.
    const missing = this.rosterSync.missing.filter((member) => !member.isRefused);
    // The relay may not know a life yet, and keeps no request, so it is asked again.
    const lives = [...this.waits, ...missing]
      .flatMap(({life}) => (life ? [life] : [])).slice(0, SESSION_PEERS);
    this.nextMerge = lives.length > 0 ? now + MERGE_RETRY : Infinity;
    if (lives.length > 0) this.uplink.send({type: "merge", slot: this.slot, lives});
  }

  /** @param {PendingInvitation} wait */
  arrival({life, snapshot}) {
    const {roster} = this.rosterSync;
    if (life) return roster.byLife.get(life);
    // One that is away may have started afresh, and then only its new life counts.
    return roster.withID(snapshot.id).find((m) => !m.snapshot.isAway);
  }

  /** @param {Member} snapshot */
  isUnknownToApp({id}) {
    const present = this.rosterSync.roster.withID(id).filter((member) => !member.isRefused);
    return ![...this.waits, ...present].some(({snapshot}) => snapshot.id === id);
  }

  /** @param {PendingInvitation} wait */
  add(wait) {
    const {snapshot} = wait;
    if (this.isUnknownToApp(snapshot)) this.receiver.report({type: "connecting", member: snapshot});
    this.waits.add(wait);
    this.uplink.wantTurn();
    return wait.ticket.promise;
  }

  /** @param {PendingInvitation} wait @param {EightwayError} [error] */
  end(wait, error) {
    const {ticket, snapshot} = wait;
    this.waits.delete(wait);
    ticket.settle(error);
    if (error && this.isUnknownToApp(snapshot)) {
      this.receiver.report({type: "notConnected", member: snapshot, error});
    }
  }
}
