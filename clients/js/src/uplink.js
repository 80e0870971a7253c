import {Writer} from "./bytes.js";
import {fromPeer} from "./frames.js";
import {LARGEST_MESH} from "./limits.js";

/** @typedef {{write(bytes: Uint8Array): void, close(): void, backlog: number}} Transport */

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
    this.outbox = new Writer();
    this.offlineSince = 0;
    this.lastWritten = 0;
  }

  get hasRoom() {
    const {transport, outbox, flow} = this;
    return transport !== null && transport.backlog + outbox.length < flow.congestion;
  }

  disconnect() {
    if (this.transport) this.transport.close();
    this.transport = null;
    this.relayFeatures = 0;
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
    if (!this.transport || this.outbox.length === 0) return false;
    this.transport.write(this.outbox.written);
    this.outbox = new Writer();
    this.lastWritten = this.now();
    return true;
  }
}
