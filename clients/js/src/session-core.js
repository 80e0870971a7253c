import {EMPTY} from "./bytes.js";
import {EightwayError} from "./error.js";
import {incomingFile} from "./files.js";
import {Invitations} from "./invitations.js";
import {OVERFLOW} from "./limits.js";
import {Moderation} from "./moderation.js";
import {ADVERTISING, BROWSING, PRIVATE} from "./names.js";
import {RECEIPT, REMOVAL, VALUE, neverKept} from "./notes.js";
import {Receiver} from "./receiver.js";
import {SessionRights} from "./rights.js";
import {RosterSync} from "./roster-sync.js";
import {Roster} from "./roster.js";
import {SendQueue} from "./send-queue.js";
import {Sender} from "./sender.js";
import {StoreClient} from "./store-client.js";
import {incomingStream} from "./streams.js";
import {Ticket} from "./ticket.js";
import {Transfers} from "./transfers.js";

/**
 * @typedef {import("./roster-entry.js").RosterEntry} RosterEntry
 * @typedef {import("./frames.js").Frame} Frame
 */

/** One life of this client in one session, across any number of connections. */
export class SessionCore {
  /**
   * @param {import("./peer-core.js").PeerCore} peerCore @param {import("./names.js").JoinPath} path
   * @param {number} slot @param {string} life
   * @param {import("./generation.js").Generation} generation
   */
  constructor(peerCore, path, slot, life, generation) {
    const {uplink} = peerCore;
    this.peerCore = peerCore;
    this.uplink = uplink;
    this.path = path;
    this.slot = slot;
    this.life = life;
    this.generation = generation;
    /** @type {"joining" | "seated" | "leaving" | "ended"} */
    this.phase = "joining";
    /** Why it is leaving or has ended. */
    this.ending = new EightwayError("left", `this peer has left ${path.service}/${path.session}`);
    this.seated = new Ticket();
    this.ended = new Ticket();
    /** Whether the app has been told `disconnected` and not yet `reconnected`. */
    this.isReportedOffline = false;
    /** When the latest `join` was sent, or last brought a part of the roster. */
    this.joinProgress = 0;
    /** Only a named session may be kept. */
    this.isNamed = !path.session.startsWith("*");
    this.wasLastShare = false;

    /** @type {(member: RosterEntry) => void} */
    const interrupt = (member) => this.transfers.interrupt(
      member, new EightwayError("undelivered", "part of it was lost while one end was stuck"));
    /** @type {(member: RosterEntry, reason: string) => void} */
    const depart = (member, reason) =>
      this.transfers.depart(member, new EightwayError(reason, "the other peer is gone"));
    this.rights = new SessionRights();
    this.roster = new Roster(`${path.service}/${path.session}`);
    this.receiver = new Receiver(slot, uplink, this.isNamed, this.signal.bind(this), interrupt);
    this.sender = new Sender(slot, uplink, this.receiver, interrupt);
    this.rosterSync = new RosterSync(uplink, this.roster, this.receiver, this.sender, depart);
    this.sendQueue = new SendQueue(uplink, this.sender, this.roster, this.rights, this.isNamed);
    this.transfers = new Transfers(this.sendQueue);
    this.store = new StoreClient(slot, uplink, this.isNamed);
    this.moderation = new Moderation(slot, uplink, this.rights);
    this.invitations = new Invitations(slot, uplink, this.rosterSync, this.receiver);
  }

  get isOpen() {
    return this.phase === "joining" || this.phase === "seated";
  }

  get deadline() {
    const {rosterSync, sendQueue, invitations, store, moderation, transfers: {stalls}} = this;
    return Math.min(
      rosterSync.deadline, sendQueue.deadline, invitations.deadline, stalls.deadline, store.deadline,
      moderation.deadline);
  }

  checkOpen() {
    if (!this.isOpen) throw this.ending;
  }

  /** Several loops may read these, one after another. Each event goes to one of them. */
  async *events() {
    while (true) {
      const event = this.receiver.nextEvent();
      if (event) yield event;
      else if (this.phase !== "ended") await this.receiver.arrival.wait();
      else if (this.ending.reason === "left") return;
      else throw this.ending;
    }
  }

  /**
   * Sets a key, or with no value removes it. Returns a promise if that must wait for room.
   * @param {string} topic @param {string} key @param {Uint8Array | null} value
   */
  write(topic, key, value) {
    if (!this.isNamed) throw neverKept();
    const note = {kind: value ? VALUE : REMOVAL, key, version: this.uplink.versions.next()};
    return this.sendQueue.send(value || EMPTY, topic, "session", true, note);
  }

  /**
   * Tells whoever shared that file that this peer has it.
   * @param {string} id
   */
  sendReceipt(id) {
    if (!this.isOpen) return;
    const note = {kind: RECEIPT, key: "", version: 0};
    // It fails only if the session ends first.
    Promise.resolve(this.sendQueue.send(EMPTY, id, "session", true, note)).catch(() => {});
  }

  connected() {
    const {slot, life, generation, path: {session, mesh}, roster} = this;
    this.joinProgress = this.uplink.now();
    this.rights.joining();
    this.uplink.send({
      type: "join", slot, life, session, mesh, lastMesh: roster.mesh, certificate: EMPTY,
      paused: this.receiver.isPaused, known: [...roster.byLife.keys()], fields: {generation},
    });
  }

  /** @param {EightwayError | null} error Null when it is only moving to another connection. */
  disconnected(error) {
    this.suspend();
    if (this.phase === "leaving") this.end(this.ending);
    if (this.phase !== "seated" || !error || this.isReportedOffline) return;
    this.isReportedOffline = true;
    this.receiver.report({type: "disconnected", error});
  }

  /** @param {Frame} frame */
  handle(frame) {
    const member = this.roster.byLife.get(frame.life);
    const failure = () => new EightwayError(frame.reason, frame.message);
    switch (frame.type) {
      case "member":
        if (this.phase === "joining") this.joinProgress = this.uplink.now();
        return this.rosterSync.listed(frame);
      case "left": return member && this.rosterSync.left(member, frame);
      case "joined": return this.joined(frame);
      case "ended": return frame.reason === "moved" ? this.moved() : this.end(failure());
      case "unmerged":
        return this.invitations.fail(failure(), (wait) => (wait.life || wait.knocker) === frame.life);
      case "knock":
        if (this.isOpen && this.path.session === PRIVATE) this.invitations.knocked(frame.life);
        return;
      case "rights":
        this.rights.state(frame);
        return this.sender.isLive && this.adoptRights();
      case "confirm": return this.sender.window.confirm(frame.number);
      case "release": return this.sender.release(frame.number);
      case "unkept": return this.sender.refused("notKept", frame.count, failure());
      case "forbidden": return this.sender.refused("forbidden", frame.count, failure());
      case "allow": return void (this.sender.window.allowance = frame.bytes);
      case "stuck": return member && this.sender.setStuck(member, frame.stuck, frame.acked);
      case "open":
        if (member && this.isOpen) this.receiver.open(member, frame);
    }
  }

  advance() {
    this.rosterSync.advance();
    this.sendQueue.advance(this.transfers.isWaitingForWindow);
    this.transfers.advance();
    this.invitations.advance();
    this.store.advance();
    this.moderation.advance();
    if (this.receiver.inbox.cost <= OVERFLOW) return;
    this.abandon(new EightwayError("slow", `over ${OVERFLOW} bytes of events were left unread`));
  }

  /** Writes a batch or a chunk of a shared file, in turns. Returns whether it wrote any. */
  writeNext() {
    if (!this.wasLastShare && this.store.writeNext()) this.wasLastShare = true;
    else if (this.sender.writer.writeNext()) this.wasLastShare = false;
    else return this.store.writeNext();
    return true;
  }

  /** Leaves at once. What is unconfirmed by then is reported as undelivered. */
  leave() {
    if (!this.isOpen) return;
    this.phase = "leaving";
    this.failAll();
    this.sender.writer.writeRest();
    this.uplink.send({type: "leave", slot: this.slot});
    if (!this.uplink.transport) this.end(this.ending);
  }

  /**
   * Ends it without waiting to hear from the relay.
   * @param {EightwayError} error
   */
  abandon(error) {
    this.end(error);
    this.uplink.send({type: "leave", slot: this.slot});
  }

  /** @param {EightwayError} error */
  end(error) {
    if (this.phase === "ended") return;
    if (this.isOpen) this.ending = error;
    this.phase = "ended";
    this.failAll();
    this.sender.abandon();
    this.peerCore.sessions.delete(this.slot);
    this.ended.settle();
    this.uplink.wantTurn();
  }

  /** @param {RosterEntry} member @param {Frame} signal */
  signal(member, signal) {
    const {type, id, timeout} = signal;
    const {session} = this.path;
    if (type === "refuse") {
      this.sender.refusedBy(member);
      this.rosterSync.reject(member);
    } else if (session === BROWSING) {
      if (type === "decline") this.peerCore.declined(member.snapshot.id, signal);
    } else if (session === ADVERTISING) {
      if (type !== "invite") return;
      const [life, context] = [member.snapshot.id + signal.life, signal.context.slice()];
      const invitation =
        {member, life, id, context, timeout, deadline: this.uplink.now() + timeout};
      this.receiver.report({type: "invitation", invitation}, context.length);
    } else {
      this.transferSignal(member, signal);
    }
  }

  /** @param {RosterEntry} member @param {Frame} signal */
  transferSignal(member, signal) {
    const {sendQueue} = this;
    const before = sendQueue.provoked;
    const transfer = this.transfers.peer(member).handle(signal);
    if (transfer) {
      this.receiver.report(transfer.size === null
        ? {type: "stream", stream: incomingStream(transfer)}
        : {type: "file", file: incomingFile(transfer)}, 2 * transfer.name.length + 2048);
    } else if (before >= this.uplink.flow.provokedRejects && sendQueue.provoked > before) {
      // Signals are never dropped, so this is what bounds those that a peer can cause.
      sendQueue.signal(member, {type: "refuse"});
      this.sender.reportUnconfirmed(member);
      this.rosterSync.reject(member);
    }
  }

  /** @param {import("./frames.js").Frame} frame */
  joined({mesh, firstHeld = 0, lastHeld = 0}) {
    if (this.isReportedOffline) this.receiver.report({type: "reconnected"});
    this.isReportedOffline = false;
    this.rosterSync.joined(mesh);
    this.sender.resume({first: firstHeld, last: lastHeld});
    this.adoptRights();
    if (this.isOpen) this.store.resume();
    this.moderation.resume();
    // After a restart of the relay, the rest of a private session may be in one of its own.
    if (this.path.session === PRIVATE) this.invitations.mergeSoon();
    if (this.phase === "joining") this.phase = "seated";
    this.seated.settle();
  }

  adoptRights() {
    const {rights} = this;
    const isChanged = rights.adopt();
    // The rates are the role's, and so the same for every session of the connection.
    this.uplink.rateLimiter.setRates(rights.current);
    if (!isChanged) return;
    this.receiver.report({type: "rights", rights: rights.current}, 1024);
    this.transfers.failForbidden();
    const refusal = rights.fileRefusal();
    if (refusal) this.store.failShares(refusal);
  }

  moved() {
    this.suspend();
    this.connected();
    if (this.phase === "leaving") this.uplink.send({type: "leave", slot: this.slot});
  }

  suspend() {
    this.sender.suspend();
    this.store.suspend();
    this.moderation.suspend();
    this.receiver.disconnected();
    this.rosterSync.disconnected();
  }

  failAll() {
    this.seated.settle(this.ending);
    this.transfers.failAll(this.ending);
    this.invitations.fail(this.ending);
    this.store.failAll(this.ending);
    this.moderation.failAll(this.ending);
    this.sendQueue.failAll(this.ending);
    this.receiver.finish();
  }
}
