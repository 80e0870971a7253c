import {MESSAGES, SIGNALS} from "./frames.js";
import {Inbox} from "./inbox.js";
import {UNREAD} from "./limits.js";
import {messageEvents, parseSignal, unpack} from "./unpack.js";
import {Bell} from "./waiting.js";

/**
 * @typedef {import("./contact.js").Contact} Contact
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {import("./inbox.js").Event} Event
 */

/** About what an item of the inbox takes in memory, besides its content. */
const ITEM_COST = 512;

/** The receiving half of a life: it drops repeats, finds gaps, and acknowledges. */
export class Receiver {
  /**
   * @param {number} slot
   * @param {import("./uplink.js").Uplink} uplink
   * @param {(contact: Contact, signal: Frame) => void} onSignal
   * @param {(contact: Contact) => void} onGap
   */
  constructor(slot, uplink, onSignal, onGap) {
    this.slot = slot;
    this.uplink = uplink;
    this.onSignal = onSignal;
    this.onGap = onGap;
    this.inbox = new Inbox(({contact, number}) => this.accept(contact, number));
    this.arrival = new Bell();
    /** @type {Map<number, Contact>} */
    this.lanes = new Map();
    /** @type {Set<Contact>} */
    this.owedAcks = new Set();
    /** A WebSocket cannot be left unread, so the relay is asked to hold messages back instead. */
    this.isPaused = false;
  }

  /** @param {Event} event @param {number} size Of what it holds, if that may be large. */
  report(event, size = "member" in event ? 1024 : 0) {
    this.enqueue([event].values(), size, null);
  }

  nextEvent() {
    const event = this.inbox.next();
    this.adjustPause();
    return event;
  }

  /** @param {Contact} contact @param {Frame} frame */
  open(contact, {lane, floor, first}) {
    this.closeLane(contact);
    this.lanes.set(lane, contact);
    contact.lane = lane;
    const received = contact.received === null ? (first ? floor : 0) : contact.received;
    contact.received = Math.max(received, floor);
    if (floor > received) {
      this.onGap(contact);
      /** @type {Event[]} */
      const events = contact.hasRefused ? [] : [{type: "gap", member: contact.member}];
      this.enqueue(events.values(), 0, {contact, number: floor});
    }
    // The relay may never have seen an acknowledgement; this one spares it the replay.
    if (contact.accepted > 0) this.oweAck(contact);
  }

  /** @param {Contact} contact @param {Frame} frame */
  deliver(contact, {number, batch}) {
    if (number > 0 && number <= Number(contact.received)) return this.oweAck(contact);
    if (number > 0) contact.received = number;
    const mark = number > 0 ? {contact, number} : null;
    const {kind, topic, messages} = unpack(batch);
    if (kind === MESSAGES && !contact.hasRefused) {
      return this.enqueue(messageEvents(contact.member, topic, messages), batch.length, mark);
    }
    if (!mark) return;
    // Acknowledgements are cumulative, so this one has to wait behind any unread messages.
    if (this.inbox.isAllAccepted) this.accept(contact, number);
    else this.enqueue([].values(), 0, mark);
    if (kind !== SIGNALS) return;
    for (const message of messages) {
      const signal = parseSignal(message);
      if (signal && !contact.hasRefused) this.onSignal(contact, signal);
    }
  }

  /** @param {Contact} contact */
  oweAck(contact) {
    this.owedAcks.add(contact);
    this.uplink.wantTurn();
  }

  /** They go at the end of every turn: a timer may not fire for a minute in a hidden tab. */
  writeAcks() {
    for (const {lane, accepted} of this.owedAcks) {
      if (lane !== null) this.uplink.send({type: "ack", lane, number: accepted});
    }
    this.owedAcks.clear();
  }

  /** @param {Contact} contact */
  closeLane(contact) {
    if (contact.lane !== null) this.lanes.delete(contact.lane);
    contact.lane = null;
  }

  disconnected() {
    for (const contact of this.lanes.values()) contact.lane = null;
    this.lanes.clear();
  }

  /** Acknowledges all that has come, as the app can still read it, and takes nothing more. */
  finish() {
    this.inbox.accept(Infinity);
    this.writeAcks();
    this.disconnected();
    this.arrival.ring();
  }

  /** @param {Contact} contact @param {number} number */
  accept(contact, number) {
    contact.accepted = number;
    this.oweAck(contact);
  }

  /**
   * @param {Iterator<Event>} events
   * @param {number} size
   * @param {import("./inbox.js").Mark | null} mark
   */
  enqueue(events, size, mark) {
    this.inbox.append({events, cost: ITEM_COST + size, mark});
    this.adjustPause();
    this.arrival.ring();
  }

  adjustPause() {
    const paused = this.inbox.cost > (this.isPaused ? UNREAD / 2 : UNREAD);
    if (paused === this.isPaused) return;
    this.isPaused = paused;
    this.uplink.send({type: "pause", slot: this.slot, paused});
  }
}
