import {Backoff} from "./backoff.js";
import {utf8} from "./bytes.js";
import {EightwayError, asError} from "./error.js";
import {shakeHands} from "./handshake.js";
import {random} from "./identity.js";
import {LONGEST_ROUND_TRIP, STEP_TIME} from "./limits.js";
import {sha256} from "./sha256.js";
import {Socket} from "./socket.js";

/**
 * @typedef {object} Relay
 * @property {string} url
 * @property {Socket | null} attempt
 * @property {Backoff} backoff
 * @property {number} dialled When it was last tried.
 * @property {number} answered When the attempt opened, or last got an answer.
 * @property {number} expiry When the attempt is given up, unless it gets further.
 * @property {boolean} isNear Whether the last attempt opened within the head start.
 * @property {EightwayError | null} refusal What it last said, if that was no.
 * @property {number} barredUntil When to ask it again, since its config may change.
 */

/** How long one relay has before the next is tried as well. */
const HEAD_START = 1000;
const ASK_AGAIN = 20000;
/** Asking again would only take the seat from another copy of this peer, or pester the relay. */
const FINAL_REASONS = ["superseded", "replaced", "kicked", "banned", "protocol"];
/** TCP, TLS and the upgrade take up to four round trips, of which a script sees only the end. */
const OPEN_TIME = 5 * LONGEST_ROUND_TRIP;

/** @param {Relay} relay */
const dueTime = ({dialled, backoff, barredUntil}) => Math.max(dialled + backoff.wait, barredUntil);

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
    this.relays = urls.map((url) => ({
      url, attempt: null, dialled: -Infinity, answered: -Infinity, expiry: 0, isNear: false,
      refusal: null, barredUntil: 0, backoff: new Backoff(url, uplink.now, uplink.wantTurn),
    }));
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
    return Math.min(...this.relays.map((relay) => Math.min(
      relay.refusal ? Infinity : relay.backoff.nextProbe,
      relay.attempt ? relay.expiry : Math.max(this.nextDial, dueTime(relay)))));
  }

  /**
   * When a relay last answered, among the attempts that began before that time and still go on.
   * @param {number} time
   */
  lastAnswer(time) {
    const running = this.relays.filter(({attempt, dialled}) => attempt && dialled < time);
    return Math.max(...running.map(({answered}) => answered));
  }

  /** Begins again with the best relay, without waiting. */
  start() {
    this.isWanted = true;
    this.cursor = 0;
    this.nextDial = 0;
    for (const {backoff} of this.relays) backoff.hurry();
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
    for (const {attempt, expiry} of relays) {
      if (!attempt || now < expiry) continue;
      attempt.fail(new EightwayError("unreachable", `${attempt.host} did not answer in time`));
    }
    if (!this.isWanted) return;
    for (const {backoff, refusal} of relays) if (!refusal) backoff.advance();
    if (now < this.nextDial) return;
    const relay = [...relays.slice(cursor), ...relays.slice(0, cursor)]
      .find((each) => !each.attempt && now >= dueTime(each));
    if (!relay) return;
    this.cursor = relays.indexOf(relay) + 1;
    this.nextDial = now + HEAD_START;
    relay.dialled = now;
    relay.answered = -Infinity;
    // TCP repeats itself ever more rarely, so a fresh attempt finds a near relay sooner.
    relay.expiry = now + (relay.isNear ? STEP_TIME : OPEN_TIME);
    relay.isNear = false;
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
      const terms = await this.connect(relay, socket);
      if (socket.failure) throw socket.failure;
      this.adopt(relay, socket, terms);
    } catch (error) {
      if (socket && relay.attempt !== socket) return;
      const failure = asError(error, "unreachable");
      // With no socket, the browser would not even try: a secure page cannot dial ws://.
      const isFinal =
        !socket || !socket.mayRetry || ["bad_key", "version"].includes(failure.reason);
      this.setRefusal(relay, isFinal ? failure : null);
      if (socket) socket.close();
      relay.attempt = null;
      relay.backoff.failed();
      this.lastFailure = failure;
      this.nextDial = 0;
      this.uplink.wantTurn();
    }
  }

  /** @param {Relay} relay @param {EightwayError | null} refusal */
  setRefusal(relay, refusal) {
    const wait = refusal && FINAL_REASONS.includes(refusal.reason) ? Infinity : ASK_AGAIN;
    relay.refusal = refusal;
    relay.barredUntil = refusal ? this.uplink.now() + wait : 0;
  }

  /**
   * Each step gets its own time.
   * @param {Relay} relay @param {Socket} socket
   */
  async connect(relay, socket) {
    const stepped = () => {
      relay.answered = this.uplink.now();
      relay.expiry = relay.answered + STEP_TIME;
    };
    await socket.opened();
    stepped();
    relay.isNear = relay.answered < relay.dialled + HEAD_START;
    /** @type {import("./handshake.js").Line} */
    const line = {
      write: (bytes) => socket.write(bytes),
      read: async () => {
        const asked = this.uplink.now();
        const frame = await socket.read();
        stepped();
        socket.roundTrip = Math.min(socket.roundTrip || Infinity, relay.answered - asked);
        return frame;
      },
    };
    return shakeHands(line, this.credentials, random(32), sha256(utf8(socket.host)));
  }

  /** @param {Relay} relay @param {Socket} socket @param {import("./handshake.js").Terms} terms */
  adopt(relay, socket, terms) {
    this.stop(socket);
    this.setRefusal(relay, null);
    relay.backoff.succeeded();
    this.lastFailure = null;
    socket.onLoss = (error) => {
      for (const other of this.relays) if (other.barredUntil < Infinity) this.setRefusal(other, null);
      if (!socket.mayRetry) this.setRefusal(relay, error);
      this.lastFailure = error;
      this.start();
      // A relay that is full or stopping would only do the same again, so the next goes first.
      if (["busy", "shutdown"].includes(error.reason)) this.cursor = this.relays.indexOf(relay) + 1;
      this.onLoss(error);
    };
    this.onWelcome(socket, terms);
  }
}
