import {utf8} from "./bytes.js";
import {EightwayError, asError} from "./error.js";
import {shakeHands} from "./handshake.js";
import {random} from "./identity.js";
import {HANDSHAKE_TIME} from "./limits.js";
import {sha256} from "./sha256.js";
import {Socket} from "./socket.js";

/**
 * @typedef {object} Relay
 * @property {string} url
 * @property {Socket | null} attempt
 * @property {number} dialled When it was last tried.
 * @property {EightwayError | null} refusal After which it is not dialled again.
 */

/** How long one relay has before the next is tried as well. */
const HEAD_START = 1000;
const RETRY = 500;

/** Finds a relay that will have this peer, trying the best first. */
export class Dialler {
  /**
   * @param {string[]} urls
   * @param {typeof WebSocket} Constructor
   * @param {import("./handshake.js").Credentials} credentials
   * @param {import("./uplink.js").Uplink} uplink
   * @param {(socket: Socket, terms: import("./handshake.js").Terms) => void} onWelcome
   * @param {(error: EightwayError) => void} onLoss
   */
  constructor(urls, Constructor, credentials, uplink, onWelcome, onLoss) {
    /** @type {Relay[]} */
    this.relays = urls.map((url) => ({url, attempt: null, dialled: -Infinity, refusal: null}));
    this.Constructor = Constructor;
    this.credentials = credentials;
    this.uplink = uplink;
    this.onWelcome = onWelcome;
    this.onLoss = onLoss;
    this.isWanted = true;
    /** The relay whose turn is next, and when that is. */
    this.cursor = 0;
    this.nextDial = 0;
    /** @type {EightwayError | null} */
    this.lastFailure = null;
  }

  /** Why there is no relay. A refusal says more than a failure to connect. */
  get problem() {
    const {refusal = this.lastFailure} = this.relays.find((relay) => relay.refusal) || {};
    return refusal || new EightwayError("unreachable", "no relay answered in time");
  }

  get isRefusedByAll() {
    return this.relays.every((relay) => relay.refusal);
  }

  get deadline() {
    if (!this.isWanted) return Infinity;
    return Math.min(...this.relays.filter((relay) => !relay.refusal).map(({attempt, dialled}) =>
      attempt ? dialled + HANDSHAKE_TIME : Math.max(this.nextDial, dialled + RETRY)));
  }

  /** Begins again with the best relay, without waiting. */
  start() {
    this.isWanted = true;
    this.cursor = 0;
    this.nextDial = 0;
  }

  /** @param {Socket | null} kept */
  stop(kept = null) {
    this.isWanted = false;
    for (const relay of this.relays) {
      if (relay.attempt && relay.attempt !== kept) relay.attempt.close();
      relay.attempt = null;
    }
  }

  advance() {
    const {relays, cursor} = this;
    const now = this.uplink.now();
    for (const {attempt, dialled} of relays) {
      if (!attempt || now < dialled + HANDSHAKE_TIME) continue;
      attempt.fail(new EightwayError("unreachable", `${attempt.host} did not answer in time`));
    }
    if (!this.isWanted || now < this.nextDial) return;
    const relay = [...relays.slice(cursor), ...relays.slice(0, cursor)]
      .find(({attempt, refusal, dialled}) => !attempt && !refusal && now >= dialled + RETRY);
    if (!relay) return;
    this.cursor = relays.indexOf(relay) + 1;
    this.nextDial = now + HEAD_START;
    relay.dialled = now;
    this.dial(relay);
  }

  /**
   * It never rejects.
   * @param {Relay} relay
   */
  async dial(relay) {
    let socket = null;
    try {
      socket = relay.attempt = new Socket(relay.url, this.Constructor);
      await socket.opened();
      const binding = sha256(utf8(socket.host));
      const terms = await shakeHands(socket, this.credentials, random(32), binding);
      if (socket.failure) throw socket.failure;
      this.adopt(relay, socket, terms);
    } catch (error) {
      if (socket && relay.attempt !== socket) return;
      const failure = asError(error, "unreachable");
      // With no socket, the browser would not even try: a secure page cannot dial ws://.
      const isFinal =
        !socket || !socket.mayRetry || ["bad_key", "version"].includes(failure.reason);
      if (isFinal) relay.refusal = failure;
      if (socket) socket.close();
      relay.attempt = null;
      this.lastFailure = failure;
      this.nextDial = 0;
      this.uplink.wantTurn();
    }
  }

  /** @param {Relay} relay @param {Socket} socket @param {import("./handshake.js").Terms} terms */
  adopt(relay, socket, terms) {
    this.stop(socket);
    this.lastFailure = null;
    socket.onLoss = (error) => {
      if (!socket.mayRetry) relay.refusal = error;
      this.lastFailure = error;
      this.start();
      // A relay that is full or stopping would only do the same again, so the next goes first.
      if (["busy", "shutdown"].includes(error.reason)) this.cursor = this.relays.indexOf(relay) + 1;
      this.onLoss(error);
    };
    this.onWelcome(socket, terms);
  }
}
