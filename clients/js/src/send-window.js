import {EMPTY, Writer} from "./bytes.js";
import {violation} from "./error.js";
import {PIECES, SIGNALS} from "./frames.js";
import {Queue} from "./queue.js";
import {countsAsMessage} from "./rate-limiter.js";

/**
 * @typedef {object} Envelope
 * @property {number} kind
 * @property {string} topic
 * @property {import("./fields.js").Audience} audience
 * @property {import("./notes.js").Note | null} [note] There is one if a box may keep it.
 */

/** In place of a ref, for the batches that list no recipients. */
const EVERYONE = -1;

/** A run of messages with one kind, topic, audience and note. */
export class Batch {
  /** @param {Envelope} envelope */
  constructor({kind, topic, audience, note = null}) {
    this.kind = kind;
    this.topic = topic;
    this.audience = audience;
    this.note = note;
    this.writer = new Writer().uint(kind).text(topic);
    this.count = 0;
    /** How many of its signals count as messages, of those that were added under a rate. */
    this.counted = 0;
  }

  get cost() {
    return 128 + this.writer.length + 8 * (this.audience ? this.audience.length : 0);
  }

  /**
   * A write to a key and a receipt each have a note of their own, and so a batch of their own.
   * @param {Envelope} envelope @param {number} size @param {number} limit
   */
  takes({kind, topic, audience, note = null}, size, limit) {
    return this.writer.length + size <= limit && kind === this.kind && topic === this.topic &&
      note === this.note && (audience === this.audience || String(audience) === String(this.audience));
  }

  /** @param {Uint8Array} message */
  append(message) {
    this.writer.bytes(message);
    this.count++;
    return this;
  }

  /**
   * A message counts with its last piece.
   * @param {import("./fields.js").Piece} piece
   */
  appendPiece({offset, total, part}) {
    const header = new Writer().uint(offset).uint(total).uint(part.length).written;
    this.writer.uint(header.length + part.length).raw(header).raw(part);
    if (offset + part.length === total) this.count++;
    return this;
  }
}

/** Stands in for a batch that has been released. It goes to nobody. */
const PLACEHOLDER = new Batch({kind: SIGNALS, topic: "", audience: []}).append(EMPTY);

/** A life's numbered batches, each kept until it is confirmed. */
export class SendWindow {
  /** @param {import("./limits.js").FlowLimits} flow */
  constructor(flow) {
    this.flow = flow;
    /** @type {Queue<Batch>} */
    this.batches = new Queue();
    /** @type {Map<number, Queue<number>>} The numbers of the batches that each ref may lack. */
    this.byRef = new Map();
    this.cost = 0;
    this.confirmed = 0;
    /** The newest batch written on this connection, and the cost of those unconfirmed up to it. */
    this.written = 0;
    this.writtenCost = 0;
    /** The most that the relay allows `writtenCost` to be. */
    this.allowance = Infinity;
    /** Batches up to here can no longer grow, because their number has been used for something. */
    this.sealed = 0;
  }

  get latest() {
    return this.confirmed + this.batches.length;
  }

  /** A message in pieces enters whole, so it may overfill the window. The rest of it waits here. */
  get room() {
    return Math.min(this.allowance, this.flow.window);
  }

  get hasUnwritten() {
    return this.written < this.latest;
  }

  /**
   * The batches past the allowance. They wait here, or at the relay if they were written before.
   */
  get heldBack() {
    let total = 0;
    return [...this.batches].filter(({cost}, index) => (total += cost) > this.room && index > 0);
  }

  /** @param {number} number */
  at(number) {
    return this.batches.at(number - this.confirmed - 1);
  }

  /**
   * The numbers of the batches that are for everyone, or list that ref.
   * @param {number} ref
   */
  *addressedTo(ref) {
    yield* this.byRef.get(EVERYONE) || [];
    yield* this.byRef.get(ref) || [];
  }

  /**
   * Returns false if the window is full. An empty one takes anything.
   * @param {Envelope} envelope
   * @param {Uint8Array} message
   * @param {number} most How many messages may share a batch.
   */
  append(envelope, message, most = Infinity) {
    const isSignal = envelope.kind === SIGNALS;
    const last = this.sealed < this.latest ? this.at(this.latest) : null;
    const isShared = last && (isSignal ? last.counted : last.count) < most &&
      last.takes(envelope, message.length, this.flow.batch);
    const batch = isShared ? last : new Batch(envelope);
    const others = this.cost - (isShared ? batch.cost : 0);
    // A message's length takes up to 4 bytes.
    if (this.cost > 0 && others + batch.cost + 4 + message.length > this.flow.window) return false;
    if (!isShared) this.push(batch);
    this.cost = others + batch.append(message).cost;
    if (isSignal && most < Infinity && countsAsMessage(message)) batch.counted++;
    // Two pieces of a transfer in one batch would be acknowledged only together.
    if (isSignal && message.length >= this.flow.slice / 2) this.seal();
    return true;
  }

  /**
   * Adds a large message in pieces, and returns false if the window is full.
   * @param {Envelope} envelope @param {Uint8Array} message
   * @param {number[]} others Those who cannot put pieces together, and get it whole.
   */
  appendInPieces(envelope, message, others) {
    if (this.cost > 0 && this.cost + message.length > this.flow.window) return false;
    // With its headers, a piece fits a buffer of 16 KiB.
    const [total, size] = [message.length, (this.flow.batch * 125) >> 9];
    for (let offset = 0; offset < total; offset += size) {
      const part = message.subarray(offset, offset + size);
      this.push(new Batch({...envelope, kind: PIECES}).appendPiece({offset, total, part}));
    }
    if (others.length > 0) {
      this.push(new Batch({...envelope, audience: others, note: null}).append(message));
    }
    this.seal();
    return true;
  }

  /** @param {Batch} batch */
  push(batch) {
    this.batches.push(batch);
    this.cost += batch.cost;
    for (const ref of batch.audience || [EVERYONE]) {
      const numbers = this.byRef.get(ref) || new Queue();
      numbers.push(this.latest);
      this.byRef.set(ref, numbers);
    }
  }

  /** The latest number, with the promise that any further message gets a higher one. */
  seal() {
    return (this.sealed = this.latest);
  }

  /** The batch whose number is now `written`, if one may go. */
  nextToWrite() {
    if (!this.hasUnwritten) return null;
    const batch = this.at(this.written + 1);
    if (this.written > this.confirmed && this.writtenCost + batch.cost > this.room) return null;
    this.writtenCost += batch.cost;
    this.sealed = Math.max(this.sealed, ++this.written);
    return batch;
  }

  rewind() {
    this.written = this.confirmed;
    this.writtenCost = 0;
  }

  /** @param {number} number */
  confirm(number) {
    if (number > this.written) throw violation(`batch ${number} is confirmed but not sent`);
    for (; this.confirmed < number; this.confirmed++) {
      const {cost, audience} = this.batches.shift();
      for (const ref of audience || [EVERYONE]) this.unlist(ref, this.confirmed + 1);
      this.cost -= cost;
      this.writtenCost -= cost;
    }
  }

  /**
   * Frees the room of a batch that its one recipient has. Returns that recipient's ref, or null.
   * @param {number} number
   */
  release(number) {
    if (number > this.written) throw violation(`batch ${number} is released but not sent`);
    if (number <= this.confirmed) return null;
    const {cost, audience} = this.at(number);
    if (!audience || audience.length !== 1) return null;
    this.batches.set(number - this.confirmed - 1, PLACEHOLDER);
    this.unlist(audience[0], number);
    this.cost -= cost - PLACEHOLDER.cost;
    this.writtenCost -= cost - PLACEHOLDER.cost;
    return audience[0];
  }

  /** @param {number} ref @param {number} last It has every batch up to this. */
  unlist(ref, last) {
    const numbers = this.byRef.get(ref);
    if (!numbers) return;
    while (numbers.length > 0 && numbers.at(0) <= last) numbers.shift();
    if (numbers.length === 0) this.byRef.delete(ref);
  }
}
