import {BatchWriter} from "./batch-writer.js";
import {SIGNALS} from "./frames.js";
import {FreshQueue} from "./fresh-queue.js";
import {isOnlyForBox, relayCannotKeep} from "./notes.js";
import {Batch, SendWindow} from "./send-window.js";
import {parseSignal, unpack} from "./unpack.js";

/**
 * @typedef {import("./roster-entry.js").RosterEntry} RosterEntry
 * @typedef {import("./send-window.js").Envelope} Envelope
 */

/** @param {Uint8Array} bytes */
function isResume(bytes) {
  const signal = parseSignal(bytes);
  return signal !== null && signal.type === "resume";
}

/** The sending half of a life: its window, and the floor of each recipient. */
export class Sender {
  /**
   * @param {number} slot
   * @param {import("./uplink.js").Uplink} uplink
   * @param {import("./receiver.js").Receiver} receiver
   * @param {(member: RosterEntry) => void} onGiveUp It will miss some signals.
   */
  constructor(slot, uplink, receiver, onGiveUp) {
    this.slot = slot;
    this.uplink = uplink;
    this.receiver = receiver;
    this.onGiveUp = onGiveUp;
    this.window = new SendWindow(uplink.flow);
    this.unreliable = new FreshQueue(uplink, (batch) => (this.shed += this.countAddressees(batch)));
    this.writer = new BatchWriter(slot, uplink, this.window, this.unreliable,
      (count) => this.refused("notKept", count, relayCannotKeep()));
    /** @type {Map<number, RosterEntry>} By ref. */
    this.recipients = new Map();
    /** @type {{topic: string, count: number} | null} How many the last topic to be shed reaches. */
    this.reached = null;
    /** @type {Map<RosterEntry, number>} Who is stuck, and since when. */
    this.stuck = new Map();
    /** @type {Set<RosterEntry>} The recipients with signals that wait to be sent again. */
    this.resuming = new Set();
    /** False until the first send, so that a listener costs the relay no tracking. */
    this.isTracking = false;
    /** Reliable messages that have had a place in the window. */
    this.sent = 0;
    /**
     * Reliable messages given up, and unreliable ones not sent; each counts once for a recipient.
     */
    this.undelivered = 0;
    this.shed = 0;
    /** @type {Error | null} Why a box did not keep or allow a message, until a flush has said so. */
    this.refusal = null;
  }

  get isLive() {
    return this.writer.isLive;
  }

  /**
   * Returns false if the window is full.
   * @param {Envelope} envelope
   * @param {Uint8Array} message
   */
  send(envelope, message) {
    this.startTracking();
    const isTaken = message.length > this.uplink.flow.batch
      ? this.appendLarge(envelope, message)
      : this.window.append(envelope, message, this.uplink.rateLimiter.messagesPerBatch);
    if (isTaken && !isOnlyForBox(envelope.note)) this.sent++;
    if (isTaken) this.uplink.wantTurn();
    return isTaken;
  }

  /** @param {Envelope} envelope @param {Uint8Array} message */
  appendLarge(envelope, message) {
    const addressees = [...this.addressees(envelope)];
    const [able, others] = [true, false].map((resumes) =>
      addressees.filter((m) => m.resumes === resumes).map(({ref}) => ref).sort((a, b) => a - b));
    // A box takes pieces too, so what it may keep goes in pieces even if nobody else is there.
    const isWhole = able.length === 0 && (others.length > 0 || !envelope.note);
    if (isWhole) return this.window.append(envelope, message);
    const audience = others.length === 0 ? envelope.audience : able;
    return this.window.appendInPieces({...envelope, audience}, message, others);
  }

  /**
   * Returns false if the window is full.
   * @param {RosterEntry} member @param {Uint8Array} signal
   */
  signal(member, signal) {
    if (this.resuming.has(member)) member.signalsOut.held.push(signal);
    else if (this.appendSignal(member, signal)) member.signalsOut.position++;
    else return false;
    return true;
  }

  /** @param {RosterEntry} member @param {Uint8Array} signal */
  appendSignal(member, signal) {
    this.startTracking();
    const envelope = {kind: SIGNALS, topic: "", audience: member.alone};
    const isTaken = this.window.append(envelope, signal, this.uplink.rateLimiter.messagesPerBatch);
    if (isTaken) this.uplink.wantTurn();
    return isTaken;
  }

  /** Puts held signals in the window, for those that move again. Returns whether it put any. */
  resumeSignals() {
    let isAny = false;
    for (const member of this.resuming) {
      if (this.stuck.has(member)) continue;
      if (member.signalsOut.drain((signal) => this.appendSignal(member, signal))) isAny = true;
      if (!member.signalsOut.isPending) this.resuming.delete(member);
    }
    return isAny;
  }

  /** @param {Envelope} envelope @param {Uint8Array} message */
  sendUnreliably(envelope, message) {
    this.startTracking();
    if (this.isLive) this.writer.sendUnreliably(new Batch(envelope).append(message));
    else this.shed += this.countAddressees(envelope);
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

  /**
   * @param {"notKept" | "forbidden"} type @param {number} count
   * @param {import("./error.js").EightwayError} error
   */
  refused(type, count, error) {
    this.refusal = error;
    this.receiver.report({type, count, error});
  }

  /** @param {number} number */
  release(number) {
    const ref = this.window.release(number);
    const member = ref !== null && this.recipients.get(ref);
    if (member) member.acked = Math.max(member.acked, number);
  }

  /**
   * A change of reach is a fresh start, so that nothing falls between the old and the new rules.
   * @param {RosterEntry} member @param {import("./fields.js").Reach} reach
   */
  setReach(member, reach) {
    if (JSON.stringify(reach) === JSON.stringify(member.reach)) return;
    // A newcomer, or the next holder of a ref, must not get what was sent before it came.
    if (reach) this.unreliable.shedAll();
    this.reached = null;
    if (this.recipients.delete(member.ref)) {
      this.reportUnconfirmed(member);
      this.takeBackSignals(member);
      if (!reach) member.signalsOut.lose();
      this.resuming.delete(member);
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
    this.takeBackSignals(member);
    this.setFloor(member);
    if (!member.resumes) this.onGiveUp(member);
  }

  /**
   * Ends its streams and files, which have waited for long enough.
   * @param {RosterEntry} member
   */
  dropSignals(member) {
    // The receiver ends its side when it finds them missing, so what ending adds is lost too.
    this.onGiveUp(member);
    member.signalsOut.lose();
  }

  /** @param {RosterEntry} member */
  takeBackSignals(member) {
    if (!member.resumes) return;
    const owed = this.owedTo(member).filter(({kind}) => kind === SIGNALS)
      .flatMap(({writer}) => [...unpack(writer.written).messages]);
    member.signalsOut.takeBack(owed.filter((signal) => !isResume(signal)));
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
    this.writer.suspend();
    for (const member of this.recipients.values()) this.reportUnconfirmed(member);
  }

  /**
   * Everything is stated again, whether or not it is the same relay.
   * @param {{first: number, last: number}} held
   */
  resume(held) {
    this.writer.resume(held);
    for (const member of this.recipients.values()) this.track(member);
  }

  suspend() {
    this.window.allowance = Infinity;
    this.writer.suspend();
    this.stuck.clear();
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
    member.signalsOut.floorChanged();
    if (member.signalsOut.isPending) this.resuming.add(member);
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

  /**
   * The batches that it may lack. Those that list it are in order.
   * @param {RosterEntry} member
   */
  owedTo(member) {
    const settled = Math.max(member.floor, member.acked);
    return [...this.window.addressedTo(member.ref)].filter((number) => number > settled)
      .map((number) => this.window.at(number)).filter(({topic}) => member.isReachedBy(topic));
  }

  /** @param {RosterEntry} member */
  reportUnconfirmed(member) {
    const messages = this.owedTo(member).filter(({kind}) => kind !== SIGNALS);
    this.reportUndelivered(member, messages.reduce((sum, {count}) => sum + count, 0));
  }

  /** @param {RosterEntry} member @param {number} count */
  reportUndelivered(member, count) {
    // The app has been told that one that is refused has left.
    if (count === 0 || member.isRefused) return;
    this.undelivered += count;
    this.receiver.report({type: "undelivered", member: member.snapshot, count});
  }
}
