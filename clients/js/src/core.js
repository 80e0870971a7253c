import {EightwayError, violation} from "./error.js";
import {HEARTBEAT, RELAY_SILENCE} from "./limits.js";
import {Stay} from "./stay.js";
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
export class Core {
  /**
   * @param {string} name @param {VersionedInfo} info @param {string} run
   * @param {() => number} now @param {() => void} wantTurn
   */
  constructor(name, info, run, now, wantTurn) {
    this.name = name;
    this.info = info;
    this.run = run;
    this.uplink = new Uplink(now, wantTurn);
    /** @type {Map<number, Stay>} */
    this.stays = new Map();
    this.lastSlot = 0;
    this.lastInvitation = 0;
    this.attachments = 0;
    this.lastHeard = 0;
  }

  get isRelaySilent() {
    return this.uplink.transport !== null && this.uplink.now() >= this.lastHeard + RELAY_SILENCE;
  }

  get deadline() {
    const {uplink} = this;
    const times = [...this.stays.values()].map((stay) => stay.deadline);
    if (uplink.transport) {
      times.push(this.lastHeard + RELAY_SILENCE, uplink.lastWritten + HEARTBEAT);
      if (!uplink.hasRoom) times.push(uplink.now() + DRAIN_POLL);
    }
    return Math.min(...times);
  }

  /** @param {VersionedInfo} info */
  setInfo(info) {
    this.info = info;
    this.uplink.send({type: "info", info});
  }

  /** @param {import("./names.js").Path} path @param {string} life Random. */
  join(path, life) {
    const stay = new Stay(this, path, ++this.lastSlot, life);
    this.stays.set(stay.slot, stay);
    stay.connected();
    return stay;
  }

  /**
   * A `decline` comes to the browser, and concerns whichever session invited.
   * @param {string} peer @param {Frame} signal
   */
  declined(peer, {id, reason, message}) {
    const error = new EightwayError(reason, message);
    for (const {invitations} of this.stays.values()) {
      invitations.fail(error, (wait) => wait.id === id && wait.member.id === peer);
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
    uplink.send({type: "attach", run, number: ++this.attachments, name, info});
    for (const stay of this.stays.values()) stay.connected();
  }

  /** @param {EightwayError | null} error What to tell the app, if anything. */
  detach(error) {
    if (!this.uplink.transport) return;
    this.uplink.disconnect();
    for (const stay of this.stays.values()) stay.disconnected(error);
  }

  /**
   * Ends every stay, because no relay will have this client.
   * @param {EightwayError} error
   */
  fail(error) {
    for (const stay of this.stays.values()) stay.end(error);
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
    if (frame.type === "deliver" || frame.type === "hurry") {
      for (const {receiver} of this.stays.values()) {
        const contact = receiver.lanes.get(frame.lane);
        if (contact && frame.type === "hurry") receiver.oweAck(contact);
        else if (contact) receiver.deliver(contact, frame);
      }
    } else if (frame.type === "terms") {
      this.uplink.terms = {meshSize: frame.meshSize, grace: frame.grace};
    } else if ("slot" in frame) {
      const stay = this.stays.get(frame.slot);
      if (stay) stay.handle(frame);
    } else {
      throw violation("the handshake is over");
    }
  }

  /** Acts on deadlines, and writes. */
  turn() {
    const {uplink} = this;
    for (const stay of this.stays.values()) stay.advance();
    const stays = [...this.stays.values()];
    if (uplink.transport && uplink.now() >= uplink.lastWritten + HEARTBEAT) {
      uplink.send({type: "ping"});
    }
    for (const {receiver} of stays) receiver.writeAcks();
    do {
      // One batch from each session in turn, so that none starves.
      while (stays.filter(({sender}) => sender.writeNext()).length > 0);
    } while (uplink.write());
  }
}
