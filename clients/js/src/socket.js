import {Reader} from "./bytes.js";
import {Condition} from "./condition.js";
import {EightwayError, asError, violation} from "./error.js";
import {FrameReader} from "./frames.js";
import {FRAME, HANDSHAKE_FRAME, SOCKET_MESSAGE} from "./limits.js";

/**
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {{heard(): void, handle(frame: Frame): void}} Listener
 */

/** A WebSocket to a relay, as a stream of frames. */
export class Socket {
  /** @param {string} url @param {typeof WebSocket} Constructor */
  constructor(url, Constructor) {
    this.host = new URL(url).host;
    this.frames = new FrameReader();
    /** @type {Listener | null} Until there is one, frames wait for `read`. */
    this.listener = null;
    /** @type {Frame[]} */
    this.unread = [];
    this.change = new Condition();
    this.isOpen = false;
    /** The quickest that the relay has answered in the handshake. */
    this.roundTrip = 0;
    /** @type {EightwayError | null} */
    this.failure = null;
    this.mayRetry = true;
    /** @type {(error: EightwayError) => void} */
    this.onLoss = () => {};

    this.socket = new Constructor(url, "eightway");
    this.socket.binaryType = "arraybuffer";
    this.socket.onmessage = ({data}) => this.receive(data);
    this.socket.onopen = () => {
      this.isOpen = true;
      this.change.wakeWaiters();
    };
    // A browser never says why, be it the network or the certificate.
    this.socket.onerror = this.socket.onclose = () => {
      const problem = this.isOpen ? "lost the connection to" : "cannot connect to";
      this.fail(new EightwayError("unreachable", `${problem} ${this.host}`));
    };
  }

  get backlog() {
    return this.socket.bufferedAmount;
  }

  async opened() {
    while (!this.isOpen) await this.changed();
  }

  async read() {
    while (this.unread.length === 0) await this.changed();
    return /** @type {Frame} */ (this.unread.shift());
  }

  /** @param {Uint8Array} bytes */
  write(bytes) {
    const isWritable = !this.failure && this.socket.readyState === this.socket.OPEN;
    for (let at = 0; isWritable && at < bytes.length; at += SOCKET_MESSAGE) {
      this.socket.send(bytes.subarray(at, at + SOCKET_MESSAGE));
    }
  }

  /** Closes it without a call of `onLoss`. */
  close() {
    this.onLoss = () => {};
    this.fail(new EightwayError("cancelled", "the connection is no longer needed"));
  }

  /** @param {EightwayError} error */
  fail(error) {
    if (this.failure) return;
    this.failure = error;
    this.socket.close();
    this.change.wakeWaiters();
    this.onLoss(error);
  }

  async changed() {
    if (this.failure) throw this.failure;
    await this.change.wait();
  }

  /** @param {ArrayBuffer | string} data */
  receive(data) {
    if (this.failure) return;
    try {
      if (typeof data === "string") throw violation("the relay sent text");
      const input = new Reader(new Uint8Array(data));
      const {listener} = this;
      if (listener) listener.heard();
      for (let frame; (frame = this.frames.next(input, listener ? FRAME : HANDSHAKE_FRAME)); ) {
        if (frame.type === "close") {
          this.mayRetry = frame.mayRetry;
          throw new EightwayError(frame.reason, frame.message);
        }
        if (listener) listener.handle(frame);
        else if (this.unread.push(frame) > 2) throw violation("the relay spoke out of turn");
      }
      this.change.wakeWaiters();
    } catch (error) {
      this.fail(asError(error, "protocol"));
    }
  }
}
