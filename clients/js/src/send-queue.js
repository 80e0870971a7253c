import {EightwayError, asError} from "./error.js";
import {MESSAGES, signals} from "./frames.js";
import {HELD_SIGNALS} from "./limits.js";
import {FOR_SESSION, RECEIPT, isOnlyForBox} from "./notes.js";
import {Queue} from "./queue.js";
import {RosterEntry} from "./roster-entry.js";
import {Ticket} from "./ticket.js";

/**
 * @typedef {import("../index").Scope} Scope
 * @typedef {import("./notes.js").Note} Note
 * @typedef {object} Send
 * @property {Uint8Array} message
 * @property {string} topic
 * @property {Scope | RosterEntry} scope
 * @property {Note | null} [note]
 * @property {Ticket} [ticket] A signal has none.
 * @property {boolean} [isProvoked]
 * @typedef {{ticket: Ticket, after: number, last: number}} Flush
 *   `last` is its batch, once the first `after` sends that had to wait have been admitted.
 */

/** @param {RosterEntry} member */
const hasHeldSignals = (member) => member.signalsOut.held.length > 0;

/**
 * The app's sends and flushes. Those that must wait do so here, and this decides when waiting for
 * a stuck recipient has gone on long enough.
 */
export class SendQueue {
  /**
   * @param {import("./uplink.js").Uplink} uplink
   * @param {import("./sender.js").Sender} sender
   * @param {import("./roster.js").Roster} roster
   * @param {import("./rights.js").SessionRights} rights
   * @param {boolean} isNamed Whether the session is one that a box may keep.
   */
  constructor(uplink, sender, roster, rights, isNamed) {
    this.uplink = uplink;
    this.sender = sender;
    this.roster = roster;
    this.rights = rights;
    this.isNamed = isNamed;
    /** @type {Queue<Send>} */
    this.sends = new Queue();
    this.admitted = 0;
    /** How many of `sends` are `reject`s to peers that went past a limit. */
    this.provoked = 0;
    /** @type {Flush[]} */
    this.flushes = [];
    /** How much of `sender.undelivered` a flush has already failed for. */
    this.reported = 0;
  }

  /** Streams and files leave a quarter of the window for messages. */
  get bulkLimit() {
    return 0.75 * this.uplink.flow.window;
  }

  get hasRoomForBulk() {
    return this.sends.length === 0 && this.sender.window.cost < this.bulkLimit;
  }

  /** A flush does not wait for ever: not on a relay, and not on a peer that stays stuck. */
  get deadline() {
    if (this.flushes.length === 0) return Infinity;
    const {transport, offlineSince, terms} = this.uplink;
    const times = transport ? this.flushBlockers.map(([, since]) => since) : [offlineSince];
    return Math.min(...times) + terms.grace;
  }

  /** The stuck recipients that a flush waits for, and since when each is stuck. */
  get flushBlockers() {
    const {sender} = this;
    const {last} = this.flushes[this.flushes.length - 1];
    return [...sender.stuck].filter(([m]) => hasHeldSignals(m) || sender.isOwed(m, last));
  }

  /**
   * Returns a promise if the message must wait for room in the window.
   * @param {Uint8Array} message
   * @param {string} topic
   * @param {Scope} scope
   * @param {boolean} isReliable
   * @param {Note | null} note
   */
  send(message, topic, scope, isReliable, note = null) {
    if (!note && scope === "session" && this.isNamed) note = FOR_SESSION;
    const envelope = this.envelope(topic, scope, note);
    if (!isReliable) return this.sender.sendUnreliably(envelope, message);
    if (this.sends.length === 0 && this.sender.send(envelope, message)) return;
    const ticket = new Ticket();
    const copy = typeof scope === "string" ? scope : [...scope];
    this.sends.push({message: message.slice(), topic, scope: copy, note, ticket});
    this.uplink.wantTurn();
    return ticket.promise;
  }

  /**
   * Throws if it cannot be sent. That may also come about while a send waits.
   * @param {string} topic @param {Send["scope"]} scope @param {Send["note"]} note
   */
  envelope(topic, scope, note) {
    const refusal = note && note.kind === RECEIPT ? null : this.rights.sendRefusal(topic);
    if (refusal) throw refusal;
    const audience = isOnlyForBox(note) ? [] : this.roster.audience(scope, topic);
    return {kind: MESSAGES, topic, audience, note};
  }

  /**
   * Signals keep their order, and wait like messages. None is ever dropped.
   * @param {RosterEntry} member @param {import("./frames.js").Frame} signal
   * @param {boolean} isProvoked
   */
  signal(member, signal, isProvoked = false) {
    const send = {message: signals.encode(signal), topic: "", scope: member, isProvoked};
    if (this.sends.length === 0 && this.admit(send)) return;
    this.sends.push(send);
    if (isProvoked) this.provoked++;
    this.uplink.wantTurn();
  }

  flush() {
    const ticket = new Ticket();
    const last = this.sends.length === 0 ? this.sender.writer.flush() : Infinity;
    this.flushes.push({ticket, after: this.admitted + this.sends.length, last});
    this.uplink.wantTurn();
    return ticket.promise;
  }

  /** @param {EightwayError} error */
  failAll(error) {
    for (const {ticket} of this.sends) if (ticket) ticket.settle(error);
    this.sends = new Queue();
    this.provoked = 0;
    this.failFlushes(error);
  }

  /** @param {boolean} isBulkWaiting For a peer that is not stuck. */
  advance(isBulkWaiting) {
    if (this.sender.resuming.size > 0) this.resumeSignals();
    while (this.sends.length > 0 && this.admit(this.sends.at(0))) {
      if (this.sends.shift().isProvoked) this.provoked--;
      this.admitted++;
    }
    if (this.sender.stuck.size > 0) this.unblockWindow(isBulkWaiting);
    if (this.flushes.length > 0) this.advanceFlushes();
  }

  resumeSignals() {
    const {sender} = this;
    for (const member of sender.resuming) {
      if (member.signalsOut.held.length > HELD_SIGNALS) sender.dropSignals(member);
    }
    if (!sender.resumeSignals()) return;
    // A flush covers the signals that came before it, wherever in the window they end up.
    for (const flush of this.flushes) if (flush.last < Infinity) flush.last = sender.writer.flush();
  }

  /**
   * Returns whether it is done with.
   * @param {Send} send
   */
  admit({message, topic, scope, note, ticket}) {
    if (scope instanceof RosterEntry) return this.sender.signal(scope, message);
    try {
      if (!this.sender.send(this.envelope(topic, scope, note), message)) return false;
      if (ticket) ticket.settle();
    } catch (error) {
      if (ticket) ticket.settle(asError(error, "invalid"));
    }
    return true;
  }

  /**
   * A stuck recipient may hold up messages to itself, but not those to anyone else.
   * @param {boolean} isBulkWaiting
   */
  unblockWindow(isBulkWaiting) {
    const {sender} = this;
    const blockers = sender.blockers(sender.window.confirmed + 1);
    if (blockers.length === 0) return;
    const isHeldUp = isBulkWaiting ||
      [...sender.resuming].some((member) => !sender.stuck.has(member)) ||
      [...this.sends].some((send) => isOnlyForBox(send.note) || this.isForAnyoneUnstuck(send)) ||
      sender.window.heldBack.some((batch) => sender.isForAnyoneUnstuck(batch));
    if (isHeldUp) for (const [member] of blockers) sender.giveUp(member);
  }

  /** @param {Send} send */
  isForAnyoneUnstuck({topic, scope}) {
    try {
      return this.sender.isForAnyoneUnstuck({topic, audience: this.roster.audience(scope, topic)});
    } catch (error) {
      return false;
    }
  }

  advanceFlushes() {
    const {sender, flushes, uplink} = this;
    for (const flush of flushes) {
      if (flush.last === Infinity && this.admitted >= flush.after) flush.last = sender.writer.flush();
    }
    this.settleFlushes();
    if (uplink.now() < this.deadline) return;
    const {grace} = uplink.terms;
    if (!uplink.transport) {
      const problem = `no relay could be reached for ${grace / 1000} s`;
      return this.failFlushes(new EightwayError("unreachable", problem));
    }
    const {last} = flushes[flushes.length - 1];
    for (const [member, since] of this.flushBlockers) {
      if (uplink.now() < since + grace) continue;
      if (sender.isOwed(member, last)) sender.giveUp(member);
      if (hasHeldSignals(member)) sender.dropSignals(member);
    }
    this.settleFlushes();
  }

  settleFlushes() {
    const {sender, flushes} = this;
    if ([...sender.resuming].some(hasHeldSignals)) return;
    const missed = sender.undelivered - this.reported;
    while (flushes.length > 0 && flushes[0].last <= sender.window.confirmed) {
      const problem = `${missed} deliveries could not be confirmed`;
      const undelivered = missed > 0 ? new EightwayError("undelivered", problem) : undefined;
      flushes[0].ticket.settle(sender.refusal || undelivered);
      flushes.shift();
      if (flushes.length > 0) continue;
      // A flush has one cause, so the next tells of the other.
      if (sender.refusal) sender.refusal = null;
      else this.reported = sender.undelivered;
    }
  }

  /** @param {EightwayError} error */
  failFlushes(error) {
    for (const {ticket} of this.flushes.splice(0)) ticket.settle(error);
  }
}
