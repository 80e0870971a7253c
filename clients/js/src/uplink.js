import {Writer} from "./bytes.js";
import {PACING, hasFeature} from "./features.js";
import {fromPeer} from "./frames.js";
import {LARGEST_MESH, LONGEST_ROUND_TRIP} from "./limits.js";
import {Pacer} from "./pacer.js";
import {RateLimiter} from "./rate-limiter.js";
import {VersionClock} from "./version-clock.js";

/**
 * @typedef {{write(bytes: Uint8Array): void, close(): void, backlog: number, roundTrip: number}}
 *   Transport `roundTrip` is that of its handshake.
 */

/** With its headers it fits a relay's buffer of 16 KiB. */
const LARGEST_SLICE = 16000;

/** What the sessions of one connection share: the way to the relay, and the time. */
export class Uplink {
  /**
   * @param {() => number} now @param {() => void} wantTurn
   * @param {import("./limits.js").FlowLimits} flow
   */
  constructor(now, wantTurn, flow) {
    this.flow = flow;
    this.now = now;
    this.wantTurn = wantTurn;
    /** @type {import("./handshake.js").Terms} Those of the latest relay. */
    this.terms = {meshSize: LARGEST_MESH, grace: 30000};
    /** Those of the present relay. One that states none has none. */
    this.relayFeatures = 0;
    /** @type {Transport | null} */
    this.transport = null;
    /** @type {Pacer | null} Null unless the relay echoes marks. */
    this.pacer = null;
    this.rateLimiter = new RateLimiter();
    this.outbox = new Writer();
    this.offlineSince = 0;
    this.lastWritten = 0;
    this.versions = new VersionClock(now);
    /** The ID of the latest request to a box, and how many files the relay is taking. */
    this.lastRequest = 0;
    this.openShares = 0;
  }

  /** With no queue on the way. */
  get roundTrip() {
    const {pacer, transport} = this;
    if (pacer && pacer.window.isMeasured) return pacer.window.roundTrip;
    return transport ? Math.min(transport.roundTrip, LONGEST_ROUND_TRIP) : 0;
  }

  /** Whether a batch may be written now. Other frames never wait. */
  get hasRoom() {
    const {pacer, outbox} = this;
    return this.hasBufferRoom && this.isWithinRates && (!pacer || pacer.hasRoom(outbox.length));
  }

  get isWithinRates() {
    // Most connections have no rates, and are spared a reading of the clock for each batch.
    const {due} = this.rateLimiter;
    return due === -Infinity || this.now() >= due;
  }

  get hasBufferRoom() {
    const {transport, outbox, flow} = this;
    return transport !== null && transport.backlog + outbox.length < flow.congestion;
  }

  /**
   * How much of `count` unreliable bytes to write now. A little over a piece is not worth cutting.
   * @param {number} count
   */
  cut(count) {
    const piece = this.pacer ? Math.max(this.pacer.window.piece, this.flow.slice) : Infinity;
    return count <= 1.25 * piece ? count : Math.min(piece, LARGEST_SLICE);
  }

  /**
   * Counts a batch, a slice or a chunk towards the rates.
   * @param {number} messages @param {number} bytes
   */
  charge(messages, bytes) {
    const {rateLimiter} = this;
    if (rateLimiter.isLimited) rateLimiter.count(messages, bytes, this.now());
  }

  /** @param {number} features */
  setRelayFeatures(features) {
    this.relayFeatures = features;
    if (!this.pacer && hasFeature(features, PACING)) this.pacer = new Pacer(this.flow);
  }

  /** @param {number} mark */
  echoed(mark) {
    if (this.pacer) this.pacer.echoed(mark, this.now());
  }

  disconnect() {
    if (this.transport) this.transport.close();
    this.transport = null;
    this.relayFeatures = 0;
    this.pacer = null;
    this.rateLimiter.disconnected();
    this.outbox = new Writer();
    this.offlineSince = this.now();
  }

  /**
   * Without a connection the frame is dropped: a new one starts by restating everything.
   * @param {import("./frames.js").Frame} frame
   */
  send(frame) {
    if (this.transport) fromPeer.frame(frame, this.outbox);
    this.wantTurn();
  }

  /** Returns whether there was anything to write. */
  write() {
    const {transport, pacer, outbox} = this;
    if (!transport) return false;
    const now = this.now();
    const probe = pacer && pacer.probeBefore(outbox.length, now);
    if (probe) transport.write(fromPeer.frame({type: "mark", number: probe}));
    const mark = pacer && pacer.markAfter(outbox.length, now);
    if (mark) fromPeer.frame({type: "mark", number: mark}, outbox);
    if (outbox.length === 0) return false;
    transport.write(outbox.written);
    this.outbox = new Writer();
    this.lastWritten = now;
    return true;
  }
}
