import {MESSAGES} from "./frames.js";
import {Batch, SendWindow} from "./send-window.js";

/**
 * @typedef {import("./roster-entry.js").RosterEntry} RosterEntry
 * @typedef {import("./send-window.js").Envelope} Envelope
 */

/** The sending half of a life: its window, and the floor of each recipient. */
export class Sender {
  /**
   * @param {number} slot
   * @param {import("./uplink.js").Uplink} uplink
   * @param {import("./receiver.js").Receiver} receiver
   * @param {(member: RosterEntry) => void} onGiveUp
   */
  constructor(slot, uplink, receiver, onGiveUp) {
    this.slot = slot;
    this.uplink = uplink;
    this.receiver = receiver;
    this.onGiveUp = onGiveUp;
    this.window = new SendWindow(uplink.flow);
    /** @type {Map<number, RosterEntry>} By ref. */
    this.recipients = new Map();
    /** @type {{topic: string, count: number} | null} How many the last topic to be shed reaches. */
    this.reached = null;
    /** @type {Map<RosterEntry, number>} Who is stuck, and since when. */
    this.stuck = new Map();
    /** Whether the present relay has seated this life. */
    this.isLive = false;
    /** False until the first send, so that a listener costs the relay no tracking. */
    this.isTracking = false;
    /** The newest batch that a flush waits for, and the newest for which the relay was told so. */
    this.flushWanted = 0;
    this.flushWritten = 0;
    /** Reliable messages that have had a place in the window. */
    this.sent = 0;
    /**
     * Reliable messages given up, and unreliable ones not sent; each counts once for a recipient.
     */
    this.undelivered = 0;
    this.shed = 0;
  }

  /**
   * Returns false if the window is full.
   * @param {Envelope} envelope
   * @param {Uint8Array} message
   */
  send(envelope, message) {
    this.startTracking();
    const isTaken = this.window.append(envelope, message);
    if (isTaken && envelope.kind === MESSAGES) this.sent++;
    if (isTaken) this.uplink.wantTurn();
    return isTaken;
  }

  /** @param {Envelope} envelope @param {Uint8Array} message */
  sendUnreliably(envelope, message) {
    this.startTracking();
    if (this.isLive && this.uplink.hasRoom) {
      return this.write(0, new Batch(envelope).append(message));
    }
    this.shed += this.countAddressees(envelope);
  }

  /** @param {{topic: string, audience: import("./fields.js").Audience}} batch */
  *addressees({topic, audience}) {
    for (const ref of audience || this.recipients.keys()) {
      const member = this.recipients.get(ref);
      if (member && member.isReachedBy(topic)) yield member;
    }
  }

  /** @param {Envelope} envelope */
  countAddressees(envelope) {
    const {topic, audience} = envelope;
    if (audience) return [...this.addressees(envelope)].length;
    if (!this.reached || this.reached.topic !== topic) {
      this.reached = {topic, count: [...this.addressees(envelope)].length};
    }
    return this.reached.count;
  }

  /** Returns the number that must be confirmed for everything so far to have arrived. */
  flush() {
    return (this.flushWanted = this.window.seal());
  }

  /**
   * Batches go out only as the connection drains, so acknowledgements never queue behind a window.
   */
  writeNext() {
    if (!this.isLive || !this.uplink.hasRoom) return false;
    const {window} = this;
    const batch = window.nextToWrite();
    if (batch) {
      this.write(window.written, batch);
      return true;
    }
    const isFlushDue = this.flushWanted > Math.max(this.flushWritten, window.confirmed);
    if (!isFlushDue || window.written < this.flushWanted) return false;
    this.flushWritten = this.flushWanted;
    this.uplink.send({type: "flush", slot: this.slot});
    return true;
  }

  /**
   * A change of reach is a fresh start, so that nothing falls between the old and the new rules.
   * @param {RosterEntry} member @param {import("./fields.js").Reach} reach
   */
  setReach(member, reach) {
    if (JSON.stringify(reach) === JSON.stringify(member.reach)) return;
    this.reached = null;
    if (this.recipients.delete(member.ref)) {
      this.reportUnconfirmed(member);
      this.stuck.delete(member);
      if (this.isLive && this.isTracking) {
        this.uplink.send({type: "untrack", slot: this.slot, ref: member.ref});
      }
    }
    member.reach = reach;
    if (!reach) return;
    this.recipients.set(member.ref, member);
    if (member.floorsGiven === 0) member.sentBefore = this.sent;
    this.setFloor(member);
  }

  /** @param {RosterEntry} member @param {boolean} isStuck @param {number} acked */
  setStuck(member, isStuck, acked) {
    member.acked = Math.max(member.acked, acked);
    if (isStuck && member.reach) this.stuck.set(member, this.uplink.now());
    else this.stuck.delete(member);
  }

  /**
   * The stuck who may keep some batch up to `last` from being confirmed.
   * @param {number} last
   */
  blockers(last) {
    return [...this.stuck].filter(([member]) => this.isOwed(member, last));
  }

  /** @param {{topic: string, audience: import("./fields.js").Audience}} batch */
  isForAnyoneUnstuck(batch) {
    for (const member of this.addressees(batch)) if (!this.stuck.has(member)) return true;
    return false;
  }

  /** @param {RosterEntry} member */
  giveUp(member) {
    this.reportUnconfirmed(member);
    this.setFloor(member);
    this.onGiveUp(member);
  }

  /**
   * It has acknowledged everything, and thrown it all away.
   * @param {RosterEntry} member
   */
  refusedBy(member) {
    if (member.reach) this.reportUndelivered(member, this.sent - member.sentBefore);
  }

  /** For a life that ends with batches unconfirmed. */
  abandon() {
    this.isLive = false;
    for (const member of this.recipients.values()) this.reportUnconfirmed(member);
  }

  /** The relay knows nothing of what this life sent before, whether or not it is the same relay. */
  resume() {
    this.isLive = true;
    this.window.rewind();
    this.flushWritten = 0;
    for (const member of this.recipients.values()) this.track(member);
  }

  suspend() {
    this.isLive = false;
    this.window.allowance = Infinity;
    this.stuck.clear();
  }

  /** @param {number} number @param {Batch} batch */
  write(number, {audience, writer}) {
    this.uplink.send({type: "send", slot: this.slot, number, audience, batch: writer.written});
  }

  startTracking() {
    if (this.isTracking) return;
    this.isTracking = true;
    for (const member of this.recipients.values()) this.track(member);
  }

  /** @param {RosterEntry} member */
  setFloor(member) {
    member.floor = this.window.seal();
    member.floorsGiven++;
    this.track(member);
  }

  /** @param {RosterEntry} member */
  track({ref, life, floor, floorsGiven}) {
    if (!this.isLive || !this.isTracking) return;
    this.uplink.send({type: "track", slot: this.slot, ref, life, floor, first: floorsGiven === 1});
  }

  /** @param {RosterEntry} member @param {number} last */
  isOwed(member, last) {
    const {window} = this;
    const settled = Math.max(window.confirmed, member.floor, member.acked);
    for (let number = settled + 1; number <= Math.min(last, window.latest); number++) {
      if (member.isAddressed(window.at(number))) return true;
    }
    return false;
  }

  /** @param {RosterEntry} member */
  reportUnconfirmed(member) {
    const settled = Math.max(member.floor, member.acked);
    let count = 0;
    for (const number of this.window.addressedTo(member.ref)) {
      const batch = this.window.at(number);
      const isOwed = number > settled && member.isReachedBy(batch.topic);
      if (isOwed && batch.kind === MESSAGES) count += batch.count;
    }
    this.reportUndelivered(member, count);
  }

  /** @param {RosterEntry} member @param {number} count */
  reportUndelivered(member, count) {
    // The app has been told that one that is refused has left.
    if (count === 0 || member.isRefused) return;
    this.undelivered += count;
    this.receiver.report({type: "undelivered", member: member.snapshot, count});
  }
}
