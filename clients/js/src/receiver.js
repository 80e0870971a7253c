import {Condition} from "./condition.js";
import {MESSAGES, PIECES, SIGNALS} from "./frames.js";
import {Inbox} from "./inbox.js";
import {UNFINISHED_MESSAGES} from "./limits.js";
import {messageEvents, parsePiece, parseSignal, unpack} from "./unpack.js";

/**
 * @typedef {import("./roster-entry.js").RosterEntry} RosterEntry
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {import("./inbox.js").Event} Event
 */

/** About what an item of the inbox takes in memory, besides its content. */
const ITEM_COST = 512;

/**
 * The messages that a batch of pieces completes.
 * @param {RosterEntry} member @param {Iterable<Uint8Array>} pieces
 */
function assemble(member, pieces) {
  const messages = [];
  for (const bytes of pieces) {
    const piece = parsePiece(bytes);
    const whole = piece && member.message.add(piece);
    if (whole) messages.push(whole);
  }
  return messages;
}

/** @param {RosterEntry} member */
function loseMessage(member) {
  if (!member.message.isEmpty) member.isMessageLost = true;
  member.message.clear();
}

/** The receiving half of a life: it drops repeats, finds gaps, and acknowledges. */
export class Receiver {
  /**
   * @param {number} slot
   * @param {import("./uplink.js").Uplink} uplink
   * @param {boolean} isNamed Whether the session is.
   * @param {(member: RosterEntry, signal: Frame) => void} onSignal
   * @param {(member: RosterEntry) => void} onGap Some of its signals will never come.
   */
  constructor(slot, uplink, isNamed, onSignal, onGap) {
    this.slot = slot;
    this.uplink = uplink;
    this.isNamed = isNamed;
    this.onSignal = onSignal;
    this.onGap = onGap;
    this.inbox =
      new Inbox(uplink.flow.acknowledgedAhead, ({member, number}) => this.accept(member, number));
    this.arrival = new Condition();
    /** @type {Map<number, RosterEntry>} */
    this.lanes = new Map();
    /** @type {Set<RosterEntry>} */
    this.owedAcks = new Set();
    /** @type {Set<RosterEntry>} Senders that went in the middle of a message, oldest first. */
    this.unfinished = new Set();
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

  /** @param {RosterEntry} member @param {Frame} frame */
  open(member, {lane, floor, first}) {
    this.closeLane(member);
    this.lanes.set(lane, member);
    member.lane = lane;
    const received = member.received === null ? (first ? floor : 0) : member.received;
    member.received = Math.max(received, floor);
    if (first && member.signalsIn.restartsAt(floor)) this.onGap(member);
    if (floor > received) {
      member.message.clear();
      // One that resumes says next whether any signals are lost.
      if (!member.resumes) this.onGap(member);
      /** @type {Event[]} */
      const events = member.isRefused ? [] : [{type: "gap", member: member.snapshot}];
      this.enqueue(events.values(), 0, {member, number: floor});
    }
    // The relay may never have seen an acknowledgement; this one spares it the replay.
    if (member.accepted > 0) this.oweAck(member);
  }

  /** @param {RosterEntry} member @param {Frame} frame */
  takeSlice(member, {number, piece}) {
    const batch = member.slices[number > 0 ? "reliable" : "unreliable"].add(piece);
    if (batch) this.deliver(member, number, batch);
  }

  /** @param {RosterEntry} member @param {number} number @param {Uint8Array} batch */
  deliver(member, number, batch) {
    if (number > 0 && number <= Number(member.received)) return this.oweAck(member);
    if (number > 0) member.received = number;
    const mark = number > 0 ? {member, number} : null;
    const {kind, topic, messages} = unpack(batch);
    // An ID shows the sender's life, which is the way into a private session.
    const named = this.isNamed ? number : 0;
    if (kind === MESSAGES && !member.isRefused) {
      return this.enqueue(messageEvents(member, named, topic, messages), batch.length, mark);
    }
    if (!mark) return;
    const whole = kind === PIECES && !member.isRefused ? assemble(member, messages) : [];
    if (whole.length > 0) {
      const size = whole.reduce((sum, {length}) => sum + length, 0);
      return this.enqueue(messageEvents(member, named, topic, whole), size, mark);
    }
    // Acknowledgements are cumulative, so this one has to wait behind any unread messages.
    if (this.inbox.isAllAccepted) this.accept(member, number);
    else this.enqueue([].values(), 0, mark);
    if (kind !== SIGNALS) return;
    for (const message of messages) if (!member.isRefused) this.takeSignal(member, message);
  }

  /** @param {RosterEntry} member @param {Uint8Array} message */
  takeSignal(member, message) {
    const signal = parseSignal(message);
    if (signal && signal.type === "resume") {
      if (!member.signalsIn.resumeAt(signal.position)) this.onGap(member);
    } else if (member.signalsIn.take() && signal) {
      this.onSignal(member, signal);
    }
  }

  /** @param {RosterEntry} member */
  oweAck(member) {
    this.owedAcks.add(member);
    this.uplink.wantTurn();
  }

  /** They go at the end of every turn: a timer may not fire for a minute in a hidden tab. */
  writeAcks() {
    for (const {lane, accepted} of this.owedAcks) {
      if (lane !== null) this.uplink.send({type: "ack", lane, number: accepted});
    }
    this.owedAcks.clear();
  }

  /** @param {RosterEntry} member */
  closeLane(member) {
    if (member.lane !== null) this.lanes.delete(member.lane);
    member.lane = null;
    member.slices.reliable.clear();
    member.slices.unreliable.clear();
  }

  /** @param {RosterEntry} member @param {boolean} mayReturn */
  departed(member, mayReturn) {
    const {unfinished} = this;
    this.closeLane(member);
    if (member.message.isEmpty) return;
    if (!mayReturn) return loseMessage(member);
    for (const other of unfinished) if (other.ref >= 0) unfinished.delete(other);
    if (unfinished.add(member).size <= UNFINISHED_MESSAGES) return;
    const [oldest] = unfinished;
    unfinished.delete(oldest);
    loseMessage(oldest);
  }

  disconnected() {
    for (const member of this.lanes.values()) this.closeLane(member);
  }

  /** Acknowledges all that has come, as the app can still read it, and takes nothing more. */
  finish() {
    this.inbox.accept(Infinity);
    this.writeAcks();
    this.disconnected();
    this.arrival.wakeWaiters();
  }

  /** @param {RosterEntry} member @param {number} number */
  accept(member, number) {
    member.accepted = number;
    this.oweAck(member);
  }

  /**
   * @param {Iterator<Event>} events
   * @param {number} size
   * @param {import("./inbox.js").Mark | null} mark
   */
  enqueue(events, size, mark) {
    this.inbox.append({events, cost: ITEM_COST + size, mark});
    this.adjustPause();
    this.arrival.wakeWaiters();
  }

  adjustPause() {
    const paused = this.inbox.cost > this.uplink.flow.unread / (this.isPaused ? 2 : 1);
    if (paused === this.isPaused) return;
    this.isPaused = paused;
    this.uplink.send({type: "pause", slot: this.slot, paused});
  }
}
