// The two ends of a stream or a file. Each has its own credit, so that one that is not being read
// holds up nothing else.

import {EMPTY, Writer} from "./bytes.js";
import {Condition} from "./condition.js";
import {invalid, violation} from "./error.js";
import {failureFields} from "./frames.js";
import {CREDIT, FIRST_CREDIT} from "./limits.js";
import {Queue} from "./queue.js";

/**
 * @typedef {import("./error.js").EightwayError} EightwayError
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {import("./peer-transfers.js").PeerTransfers} PeerTransfers
 * @typedef {import("../index").TransferWait} TransferWait
 */

/** Smaller pieces are joined, or a writer could spend its credit on millions of them. */
const SMALL_PIECE = 2048;

class Transfer {
  /**
   * @param {PeerTransfers} peer @param {number} id @param {string} name
   * @param {number | null} size Null for a stream.
   */
  constructor(peer, id, name, size) {
    this.peer = peer;
    this.id = id;
    this.name = name;
    this.size = size;
    /** How much the writer may send in all. A file waits to be accepted; a stream may start. */
    this.limit = size === null ? FIRST_CREDIT : 0;
    /** How much the reader has been sent for certain. */
    this.received = 0;
    /** False while a file waits at its writer, and the reader knows nothing of it. */
    this.isOffered = true;
    this.isEnded = false;
    /** @type {EightwayError | null} */
    this.failure = null;
    /** @type {(error: EightwayError) => void} */
    this.onFailure = () => {};
    this.change = new Condition();
  }

  /** @param {EightwayError} error */
  fail(error) {
    if (!this.peer.holds(this)) return;
    this.failure = error;
    this.peer.forget(this);
    this.onFailure(error);
  }

  /**
   * Ends it at both ends, unless it is over already.
   * @param {EightwayError} error
   * @param {boolean} isProvoked Whether it is because the other end went past a limit.
   */
  cancel(error, isProvoked = false) {
    if (!this.peer.holds(this)) return;
    const type = this instanceof Outgoing ? "abort" : "reject";
    // Ahead of the next `open`, for which it makes room at the reader.
    if (this.isOffered) this.peer.signal({type, id: this.id, ...failureFields(error)}, isProvoked);
    this.fail(error);
  }

  /** @param {Frame} signal */
  signal(signal) {
    this.peer.signal({...signal, id: this.id});
  }

  moved() {
    this.peer.all.stalls.moved(this);
  }
}

export class Outgoing extends Transfer {
  /**
   * @param {PeerTransfers} peer
   * @param {number} id
   * @param {string} name
   * @param {number | null} size
   */
  constructor(peer, id, name, size) {
    super(peer, id, name, size);
    this.isOffered = false;
    this.sent = 0;
    /** The reader has stored the whole file. */
    this.isDone = false;
  }

  /** @returns {TransferWait | null} What it waits for while both ends are connected. */
  get ownWait() {
    const {received, limit, sent} = this;
    if (!this.isOffered) return "turn";
    if (limit === 0) return "acceptance";
    return received === limit || (this.isEnded && received === sent) ? "receiver" : "network";
  }

  offer() {
    const {size, name} = this;
    this.isOffered = true;
    this.signal({type: "open", size: size === null ? 0 : size + 1, name});
    // An empty file goes on to its `end` with no credit.
    if (size === 0) this.change.wakeWaiters();
  }

  /**
   * Resolves once all is queued.
   * @param {Uint8Array} bytes
   * @param {() => void} onWake
   */
  async write(bytes, onWake = () => {}) {
    while (true) {
      if (this.failure) throw this.failure;
      if (this.isEnded) throw invalid("the stream has been closed");
      while (bytes.length > 0 && this.sent < this.limit) {
        const size = Math.min(this.peer.nextPieceSize(), this.limit - this.sent);
        if (size === 0) break;
        const piece = bytes.subarray(0, size);
        this.signal({type: "data", bytes: piece});
        this.sent += piece.length;
        this.peer.sent(piece.length);
        bytes = bytes.subarray(piece.length);
      }
      if (bytes.length === 0) return;
      if (this.sent < this.limit) this.peer.block(this);
      await this.change.wait();
      onWake();
    }
  }

  /** @param {Uint8Array} digest */
  end(digest) {
    if (this.failure) throw this.failure;
    if (this.isEnded) return;
    this.isEnded = true;
    this.signal({type: "end", digest});
    if (this.size === null) this.peer.forget(this);
  }

  /** @param {Frame} signal */
  credit({received, limit}) {
    if (received < this.received || received > this.sent) return;
    if (received > this.received || limit > this.limit) this.moved();
    this.peer.settled(received - this.received, true);
    this.received = received;
    this.limit = Math.max(this.limit, limit);
    this.change.wakeWaiters();
  }

  done() {
    if (!this.isEnded) return;
    this.isDone = true;
    this.moved();
    this.peer.forget(this);
  }
}

export class Incoming extends Transfer {
  /**
   * @param {PeerTransfers} peer
   * @param {number} id
   * @param {string} name
   * @param {number | null} size
   */
  constructor(peer, id, name, size) {
    super(peer, id, name, size);
    /** @type {Queue<Writer>} */
    this.pieces = new Queue();
    this.consumed = 0;
    this.digest = EMPTY;
  }

  /** @returns {TransferWait | null} Null if it waits for its own app, and not for the writer. */
  get ownWait() {
    if (this.peer.unaccepted.has(this)) return "turn";
    return this.isEnded || this.received >= this.limit ? null : "network";
  }

  /**
   * Null at the end. The first call accepts a file, in its turn.
   * @returns {Promise<Uint8Array | null>}
   */
  async read() {
    while (true) {
      const piece = this.pieces.length > 0 ? this.pieces.shift().written : null;
      if (piece) this.consumed += piece.length;
      if (this.limit > 0) this.raiseLimit();
      else if (!this.isEnded) this.peer.accept(this);
      if (piece) return piece;
      if (this.failure) throw this.failure;
      if (this.isEnded) break;
      await this.change.wait();
    }
    if (this.size === null) this.peer.forget(this);
    return null;
  }

  raiseLimit() {
    if (this.limit - this.consumed >= (CREDIT * 3) / 4) return;
    // The writer may have been waiting for this, and needs time to answer.
    if (this.received >= this.limit) this.moved();
    this.limit = this.consumed + CREDIT;
    this.peer.oweCredit(this);
  }

  /** @param {Uint8Array} bytes */
  take(bytes) {
    const most = this.size === null ? this.limit : Math.min(this.limit, this.size);
    if (this.isEnded || this.received + bytes.length > most) {
      return this.cancel(violation("the writer sent more than it may"), true);
    }
    if (bytes.length === 0) return;
    const {pieces} = this;
    if (pieces.length === 0 || pieces.at(pieces.length - 1).length >= SMALL_PIECE) {
      pieces.push(new Writer());
    }
    pieces.at(pieces.length - 1).raw(bytes);
    this.received += bytes.length;
    this.moved();
    this.peer.oweCredit(this);
    this.change.wakeWaiters();
  }

  /** @param {Uint8Array} digest */
  end(digest) {
    this.isEnded = true;
    this.moved();
    // An empty file can end with no credit, and then needs no turn.
    this.peer.unaccepted.delete(this);
    // One byte more than a SHA-256 is enough to tell that it is not one.
    this.digest = digest.slice(0, 33);
    this.change.wakeWaiters();
  }

  stored() {
    if (this.peer.holds(this)) this.signal({type: "done"});
    this.peer.forget(this);
  }
}
