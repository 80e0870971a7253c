import {EightwayError, violation} from "./error.js";
import {OWN_FEATURES} from "./features.js";
import {FLOW, HEARTBEAT, RELAY_SILENCE} from "./limits.js";
import {SessionCore} from "./session-core.js";
import {Uplink} from "./uplink.js";

/**
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {import("./fields.js").VersionedInfo} VersionedInfo
 */

/** How often a congested socket is looked at: a WebSocket does not say when it has drained. */
const DRAIN_POLL = 4;

/**
 * All of a client's logic for one service, with no socket, clock or random source of its own.
 * Give it what happens, and call `turn` soon after it asks and again at `deadline`.
 */
export class PeerCore {
  /**
   * @param {string} name @param {VersionedInfo} info @param {string} run
   * @param {() => number} now @param {() => void} wantTurn
   */
  constructor(name, info, run, now, wantTurn, flow = FLOW) {
    this.name = name;
    this.info = info;
    this.run = run;
    this.uplink = new Uplink(now, wantTurn, flow);
    /** @type {Map<number, SessionCore>} */
    this.sessions = new Map();
    this.lastSlot = 0;
    this.lastWriter = 0;
    this.lastInvitation = 0;
    this.attachments = 0;
    this.lastHeard = 0;
    this.lastTurn = 0;
  }

  /** Three missed heartbeats, and time for TCP to repeat a lost one. */
  get silenceLimit() {
    return RELAY_SILENCE + 4 * this.uplink.roundTrip;
  }

  get isRelaySilent() {
    const {uplink} = this;
    return uplink.transport !== null && uplink.now() >= this.lastHeard + this.silenceLimit;
  }

  get deadline() {
    const {uplink} = this;
    const times = [...this.sessions.values()].map((session) => session.deadline);
    if (uplink.transport) {
      times.push(this.lastHeard + this.silenceLimit, uplink.lastWritten + HEARTBEAT);
      if (!uplink.hasBufferRoom) times.push(uplink.now() + DRAIN_POLL);
      // It may have passed since the turn that it held up.
      if (uplink.rateLimiter.due > this.lastTurn) times.push(Math.ceil(uplink.rateLimiter.due));
    }
    return Math.min(...times);
  }

  /** @param {VersionedInfo} info */
  setInfo(info) {
    this.info = info;
    this.uplink.send({type: "info", info});
  }

  /**
   * @param {import("./names.js").JoinPath} path
   * @param {string} life Random.
   * @param {import("./generation.js").Generation} generation
   */
  join(path, life, generation) {
    const session = new SessionCore(this, path, ++this.lastSlot, life, generation);
    this.sessions.set(session.slot, session);
    session.connected();
    return session;
  }

  /**
   * A `decline` comes to the browser, and concerns whichever session invited.
   * @param {string} peer @param {Frame} signal
   */
  declined(peer, {id, reason, message}) {
    const error = new EightwayError(reason, message);
    for (const {invitations} of this.sessions.values()) {
      invitations.fail(error, (wait) => wait.id === id && wait.snapshot.id === peer);
    }
  }

  /**
   * Takes over a connection that has been welcomed, in place of any other.
   * @param {import("./uplink.js").Transport} transport
   * @param {import("./handshake.js").Terms} terms
   */
  attach(transport, terms) {
    const {uplink, run, name, info} = this;
    this.detach(null);
    uplink.transport = transport;
    uplink.terms = terms;
    this.heard();
    const number = ++this.attachments;
    uplink.send({type: "attach", run, number, name, info, features: OWN_FEATURES});
    for (const session of this.sessions.values()) session.connected();
  }

  /** @param {EightwayError | null} error What to tell the app, if anything. */
  detach(error) {
    if (!this.uplink.transport) return;
    this.uplink.disconnect();
    for (const session of this.sessions.values()) session.disconnected(error);
  }

  /**
   * Ends every session, because no relay will have this client.
   * @param {EightwayError} error
   */
  fail(error) {
    for (const session of this.sessions.values()) session.end(error);
  }

  heard() {
    this.lastHeard = this.uplink.now();
    this.uplink.wantTurn();
  }

  /**
   * Throws if the relay has broken the protocol.
   * @param {Frame} frame
   */
  handle(frame) {
    if (frame.type === "deliver" || frame.type === "slice" || frame.type === "hurry") {
      for (const {receiver} of this.sessions.values()) {
        const member = receiver.lanes.get(frame.lane);
        if (!member) continue;
        if (frame.type === "deliver") receiver.deliver(member, frame.number, frame.batch);
        else if (frame.type === "slice") receiver.takeSlice(member, frame);
        else receiver.oweAck(member);
      }
    } else if (frame.type === "mark") {
      this.uplink.send({type: "echo", number: frame.number});
    } else if (frame.type === "echo") {
      this.uplink.echoed(frame.number);
    } else if (frame.type === "terms") {
      this.uplink.terms = {meshSize: frame.meshSize, grace: frame.grace};
    } else if (frame.type === "features") {
      this.uplink.setRelayFeatures(frame.features);
    } else if (frame.type === "clock") {
      this.uplink.versions.set(frame.version);
      for (const {store} of this.sessions.values()) store.wake();
    } else if (frame.type === "data" || frame.type === "stored" || frame.type === "finished") {
      for (const {store, moderation} of this.sessions.values()) {
        store.handle(frame);
        moderation.handle(frame);
      }
    } else if ("slot" in frame) {
      const session = this.sessions.get(frame.slot);
      if (session) session.handle(frame);
    } else {
      throw violation("the handshake is over");
    }
  }

  /** Acts on deadlines, and writes. */
  turn() {
    const {uplink} = this;
    this.lastTurn = uplink.now();
    for (const session of this.sessions.values()) session.advance();
    const sessions = [...this.sessions.values()];
    if (uplink.transport && uplink.now() >= uplink.lastWritten + HEARTBEAT) {
      uplink.send({type: "ping"});
    }
    for (const {receiver} of sessions) receiver.writeAcks();
    do {
      // One batch from each session in turn, so that none starves even if there is room for only one.
      for (let passed = 0; passed < sessions.length;) {
        this.lastWriter = (this.lastWriter + 1) % sessions.length;
        passed = sessions[this.lastWriter].writeNext() ? 0 : passed + 1;
      }
    } while (uplink.write());
  }
}
