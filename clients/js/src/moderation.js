import {Reader} from "./bytes.js";
import {EightwayError, asError, invalid} from "./error.js";
import {PASSES, hasFeature} from "./features.js";
import {list, record, text, uint} from "./fields.js";
import {parseMesh} from "./names.js";
import {Ticket} from "./ticket.js";

/**
 * @typedef {import("../index").Sanction} Sanction
 * @typedef {object} ModerationRequest
 * @property {{action: number, target: string, mesh: string}} fields
 * @property {number | null} id That of its request on the present connection.
 * @property {Sanction[]} sanctions
 * @property {Ticket} ticket
 */

const NOTHING = {form: /^$/, what: "empty"};
const PEER = {form: /^[0-9a-f]{32}$/i, what: "a peer ID"};
const PEER_OR_PASS = {form: /^([0-9a-f]{16}){1,2}$/i, what: "a peer ID or a pass ID"};
const MESSAGE = {form: /^[0-9a-f]{48}-\d{1,16}-\d{1,16}$/i, what: "a message ID"};

/** Each action's number on the wire, and what its target is. */
const ACTIONS = {
  list: {code: 0, ...NOTHING},
  kick: {code: 1, ...PEER},
  ban: {code: 2, ...PEER_OR_PASS},
  unban: {code: 3, ...PEER_OR_PASS},
  mute: {code: 4, ...PEER_OR_PASS},
  unmute: {code: 5, ...PEER_OR_PASS},
  move: {code: 6, ...PEER},
  forget: {code: 7, ...MESSAGE},
};

const listLayout =
  list(record({action: uint, target: text, name: text, sessions: text, by: text, time: uint}));

/** @param {Uint8Array} encoded @returns {Sanction[]} Without the kinds of a later version. */
function parseSanctions(encoded) {
  /** @type {Sanction[]} */
  const sanctions = [];
  for (const {action, target, name, sessions, by, time} of listLayout.read(new Reader(encoded))) {
    const kind = action === ACTIONS.ban.code ? "ban" : action === ACTIONS.mute.code ? "mute" : null;
    if (kind) sanctions.push({kind, target, name: name || null, sessions, by, time: time || null});
  }
  return sanctions;
}

const relayCannotModerate = () =>
  new EightwayError("unsupported", "the relay is too old for moderation");

/** One life's acts of moderation. Each is asked for again on every new seat, until it is answered. */
export class Moderation {
  /**
   * @param {number} slot @param {import("./uplink.js").Uplink} uplink
   * @param {import("./rights.js").SessionRights} rights
   */
  constructor(slot, uplink, rights) {
    this.slot = slot;
    this.uplink = uplink;
    this.rights = rights;
    /** @type {Set<ModerationRequest>} Oldest first. */
    this.requests = new Set();
    this.isLive = false;
  }

  /** Like a flush, a request does not wait for a relay for ever. */
  get deadline() {
    const {transport, offlineSince, terms} = this.uplink;
    return transport || this.requests.size === 0 ? Infinity : offlineSince + terms.grace;
  }

  get isRelayTooOld() {
    return this.isLive && !hasFeature(this.uplink.relayFeatures, PASSES);
  }

  /**
   * Resolves once the box has answered. Only `list` gives any sanctions.
   * @param {keyof typeof ACTIONS} action @param {string} target @param {string} [mesh]
   */
  async request(action, target, mesh = "") {
    const {code, form, what} = ACTIONS[action];
    if (typeof target !== "string" || !form.test(target)) throw invalid(`${action} needs ${what}`);
    const fields =
      {action: code, target: target.toLowerCase(), mesh: action === "move" ? parseMesh(mesh) : ""};
    // An old relay states no rights, so they would not say what is wrong.
    const refusal = this.isRelayTooOld ? relayCannotModerate() : this.rights.moderationRefusal();
    if (refusal) throw refusal;
    /** @type {ModerationRequest} */
    const request = {fields, id: null, sanctions: [], ticket: new Ticket()};
    this.requests.add(request);
    if (this.isLive) this.send(request);
    this.uplink.wantTurn();
    await request.ticket.promise;
    return request.sanctions;
  }

  /** @param {import("./frames.js").Frame} answer It may be for another life, or for the store. */
  handle({type, id, part, reason, message}) {
    const request = [...this.requests].find((each) => each.id === id);
    if (!request) return;
    if (type === "finished") this.end(request, reason ? new EightwayError(reason, message) : undefined);
    if (type !== "data") return;
    try {
      request.sanctions = parseSanctions(part);
    } catch (error) {
      this.end(request, asError(error, "protocol"));
    }
  }

  resume() {
    this.isLive = true;
    if (this.isRelayTooOld) this.failAll(relayCannotModerate());
    for (const request of this.requests) this.send(request);
  }

  suspend() {
    this.isLive = false;
    for (const request of this.requests) request.id = null;
  }

  advance() {
    const {uplink} = this;
    if (uplink.now() < this.deadline) return;
    const problem = `no relay could be reached for ${uplink.terms.grace / 1000} s`;
    this.failAll(new EightwayError("unreachable", problem));
  }

  /** @param {EightwayError} error */
  failAll(error) {
    for (const request of this.requests) this.end(request, error);
  }

  /** @param {ModerationRequest} request */
  send(request) {
    request.id = ++this.uplink.lastRequest;
    request.sanctions = [];
    this.uplink.send({type: "moderate", id: request.id, slot: this.slot, ...request.fields});
  }

  /** @param {ModerationRequest} request @param {EightwayError} [error] */
  end(request, error) {
    this.requests.delete(request);
    request.ticket.settle(error);
  }
}
