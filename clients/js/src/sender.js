import {MESSAGES} from "./frames.js";
import {Batch, SendWindow} from "./window.js";

/**
 * @typedef {import("./contact.js").Contact} Contact
 * @typedef {import("./window.js").Envelope} Envelope
 */

/** The sending half of a life: its window, and the floor of each recipient. */
export class Sender {
  /**
   * @param {number} slot
   * @param {import("./uplink.js").Uplink} uplink
   * @param {import("./receiver.js").Receiver} receiver
   * @param {(contact: Contact) => void} onGiveUp
   */
  constructor(slot, uplink, receiver, onGiveUp) {
    this.slot = slot;
    this.uplink = uplink;
    this.receiver = receiver;
    this.onGiveUp = onGiveUp;
    this.window = new SendWindow();
    /** @type {Set<Contact>} */
    this.recipients = new Set();
    /** @type {Map<Contact, number>} Who is stuck, and since when. */
    this.stuck = new Map();
    /** Whether the present relay has seated this life. */
    this.isLive = false;
    /** False until the first send, so that a listener costs the relay no tracking. */
    this.isTracking = false;
    /** The newest batch that a flush waits for, and the newest for which the relay was told so. */
    this.flushWanted = 0;
    this.flushWritten = 0;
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
    if (isTaken) this.uplink.wantTurn();
    return isTaken;
  }

  /** @param {Envelope} envelope @param {Uint8Array} message */
  sendUnreliably(envelope, message) {
    this.startTracking();
    if (this.isLive && this.uplink.hasRoom) {
      return this.write(0, new Batch(envelope).append(message));
    }
    for (const contact of this.recipients) if (contact.isAddressed(envelope)) this.shed++;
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
   * @param {Contact} contact @param {import("./fields.js").Reach} reach
   */
  setReach(contact, reach) {
    if (JSON.stringify(reach) === JSON.stringify(contact.reach)) return;
    if (this.recipients.delete(contact)) {
      this.reportUnconfirmed(contact);
      this.stuck.delete(contact);
      if (this.isLive && this.isTracking) {
        this.uplink.send({type: "untrack", slot: this.slot, ref: contact.ref});
      }
    }
    contact.reach = reach;
    if (!reach) return;
    this.recipients.add(contact);
    this.setFloor(contact);
  }

  /** @param {Contact} contact @param {boolean} isStuck @param {number} acked */
  setStuck(contact, isStuck, acked) {
    contact.acked = Math.max(contact.acked, acked);
    if (isStuck && contact.reach) this.stuck.set(contact, this.uplink.now());
    else this.stuck.delete(contact);
  }

  /**
   * The stuck who may keep some batch up to `last` from being confirmed.
   * @param {number} last
   */
  holders(last) {
    return [...this.stuck].filter(([contact]) => !this.owed(contact, last).next().done);
  }

  /** @param {{topic: string, audience: import("./fields.js").Audience}} batch */
  isForAnyoneUnstuck(batch) {
    return [...this.recipients].some((c) => !this.stuck.has(c) && c.isAddressed(batch));
  }

  /** @param {Contact} contact */
  giveUp(contact) {
    this.reportUnconfirmed(contact);
    this.setFloor(contact);
    this.onGiveUp(contact);
  }

  /** For a life that ends with batches unconfirmed. */
  abandon() {
    this.isLive = false;
    for (const contact of this.recipients) this.reportUnconfirmed(contact);
  }

  /** The relay knows nothing of what this life sent before, whether or not it is the same relay. */
  resume() {
    this.isLive = true;
    this.window.rewind();
    this.flushWritten = 0;
    for (const contact of this.recipients) this.track(contact);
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
    for (const contact of this.recipients) this.track(contact);
  }

  /** @param {Contact} contact */
  setFloor(contact) {
    contact.floor = this.window.seal();
    contact.floorsGiven++;
    this.track(contact);
  }

  /** @param {Contact} contact */
  track({ref, life, floor, floorsGiven}) {
    if (!this.isLive || !this.isTracking) return;
    this.uplink.send({type: "track", slot: this.slot, ref, life, floor, first: floorsGiven === 1});
  }

  /** @param {Contact} contact @param {number} last */
  *owed(contact, last) {
    const {window} = this;
    const settled = Math.max(window.confirmed, contact.floor, contact.acked);
    for (let number = settled + 1; number <= Math.min(last, window.latest); number++) {
      if (contact.isAddressed(window.at(number))) yield window.at(number);
    }
  }

  /** @param {Contact} contact */
  reportUnconfirmed(contact) {
    let count = 0;
    for (const batch of this.owed(contact, Infinity)) {
      if (batch.kind === MESSAGES) count += batch.count;
    }
    if (count === 0) return;
    this.undelivered += count;
    this.receiver.report({type: "undelivered", member: contact.member, count});
  }
}
