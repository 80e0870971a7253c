import {setImmediate as promisesSettled} from "node:timers/promises";
import {Condition} from "../../../clients/js/src/condition.js";
import {EightwayError} from "../../../clients/js/src/error.js";
import {FLOW} from "../../../clients/js/src/limits.js";
import {ADVERTISING, BROWSING, parseInfo} from "../../../clients/js/src/names.js";
import {makeAdvertiser, makeBrowser} from "../../../clients/js/src/nearby.js";
import {PeerCore} from "../../../clients/js/src/peer-core.js";
import {makeSession} from "../../../clients/js/src/session.js";
import {shareFile} from "../../../clients/js/src/shared-files.js";
import {fetchWhole, keptFields} from "./keeping.js";
import {simulatedSocket} from "./network.js";
import {Observer, base64, failure} from "./observer.js";
import * as transfers from "./transfers.js";

/** @typedef {Record<string, any>} Call */

const MAX_TURNS = 10000;

/** @param {string} text */
const bytesOf = (text) => new Uint8Array(Buffer.from(text, "base64"));

/**
 * Any other error is left unhandled, and fails the run.
 * @param {unknown} error
 */
function expected(error) {
  if (error instanceof EightwayError) return failure(error);
  throw error;
}

/** One client, and an app that does with it what the simulator says. A call is a method's name. */
export class Guest {
  /** @param {Call} start */
  constructor({now, name, run, flow}) {
    this.now = now;
    this.wantsTurn = false;
    this.observer = new Observer();
    const info = {source: 0, version: 0, pairs: []};
    const wantTurn = () => (this.wantsTurn = true);
    this.core = new PeerCore(name, info, run, () => this.now, wantTurn, {...FLOW, ...flow});
    this.socket = null;
    /** Each has a `core`, its `api`, and how many events the app is `allowed` to read in all. */
    this.seats = [];
    /** Invitations and incoming transfers. */
    this.handles = [];
  }

  /** @param {Call[]} calls @param {number} backlog */
  async run(calls, backlog) {
    const {core, observer} = this;
    for (const call of calls) {
      this.now = Math.max(this.now, call.now || 0);
      this[call.kind](call);
      if (call.kind !== "turn") await promisesSettled();
    }
    if (this.socket) this.socket.socket.bufferedAmount = backlog;
    await this.runTurns();
    this.seats.forEach((seat, number) => observer.state(number, seat.core));
    // The simulation says when a connection has drained, which spares a poll every 4 ms.
    if (this.socket) this.socket.socket.bufferedAmount = 0;
    const {deadline} = core;
    observer.report("deadline", {number: deadline === Infinity ? null : deadline});
    if (this.socket) this.socket.socket.bufferedAmount = backlog;
    return observer.reports.splice(0);
  }

  async runTurns() {
    const {core} = this;
    for (let count = 0; count === 0 || this.wantsTurn; count++) {
      if (count === MAX_TURNS) throw new Error("the client runs on with no time passing");
      if (core.isRelaySilent) this.socket.fail(new EightwayError("timeout", "the relay is silent"));
      core.turn();
      // As in `Scheduler`: what the turn itself asks for, it also does.
      this.wantsTurn = false;
      await promisesSettled();
    }
  }

  turn() {}

  /** @param {Call} call */
  setInfo({number, info}) {
    this.core.setInfo({source: 2, version: number, pairs: parseInfo(info)});
  }

  /** @param {Call} call */
  attach({number, meshSize, grace}) {
    this.socket = simulatedSocket(number, this.observer, (error) => this.core.detach(error));
    this.socket.listener = this.core;
    this.core.attach(this.socket, {meshSize, grace});
  }

  /** @param {Call} call */
  receive({bytes}) {
    this.socket.socket.onmessage({data: bytesOf(bytes).buffer});
  }

  closed() {
    this.socket.socket.onclose();
  }

  /** @param {Call} call */
  fail({reason, message}) {
    this.core.detach(null);
    this.core.fail(new EightwayError(reason, message));
  }

  /** @param {Call} call */
  join({session: number, path: [service, session, mesh], life, lineage, number: generation}) {
    const core = this.core.join({service, session, mesh}, life, {lineage, number: generation});
    // Its state tells of the ending.
    core.seated.promise.catch(expected);
    const make = {[ADVERTISING]: makeAdvertiser, [BROWSING]: makeBrowser}[session] || makeSession;
    const seat = {core, api: make(core), allowed: 0, mayRead: new Condition()};
    this.seats.push(seat);
    this.readEvents(number, seat).catch(expected);
  }

  /** @param {Call} call */
  read({session, number}) {
    this.seats[session].allowed = number;
    this.seats[session].mayRead.wakeWaiters();
  }

  /** @param {Call} call */
  send(call) {
    const {bytes, topic, scope, peers, isReliable: reliable} = call;
    this.request(call, this.api(call).send(bytesOf(bytes), {topic, to: scope || peers, reliable}));
  }

  /** @param {Call} call */
  flush(call) {
    this.request(call, this.api(call).flush());
  }

  /** @param {Call} call */
  leave(call) {
    this.api(call).leave({flush: false});
  }

  /** @param {Call} call */
  invite(call) {
    const {nearby, peers: [peer], bytes, timeout} = call;
    const options = {context: bytesOf(bytes), timeout};
    this.request(call, this.seats[nearby].api.invite(peer, this.api(call), options));
  }

  /** @param {Call} call */
  accept(call) {
    this.request(call, this.handles[call.handle].accept(this.api(call)));
  }

  /** @param {Call} call */
  decline({handle}) {
    this.handles[handle].decline();
  }

  /** @param {Call} call */
  open(call) {
    this.transfer(call, transfers.write(this.api(call), call.name, call.peers[0]));
  }

  /** @param {Call} call */
  take(call) {
    this.transfer(call, transfers.read(this.handles[call.handle]));
  }

  /** @param {Call} call */
  write(call) {
    const {topic, name: key, bytes = null} = call;
    const api = this.api(call);
    this.request(
      call, bytes === null ? api.remove(key, {topic}) : api.send(bytesOf(bytes), {topic, key}));
  }

  /** @param {Call} call */
  async history(call) {
    const {handle, number: last, message: after} = call;
    const report = (fields) => this.observer.report("kept", {handle, ...fields});
    try {
      const history = this.api(call).history({last, after});
      for await (const item of history) {
        report({...keptFields(item), message: history.cursor});
      }
    } catch (error) {
      report({item: "failed", ...expected(error)});
    }
  }

  /** @param {Call} call */
  share(call) {
    const {session, bytes, name, life} = call;
    const blob = transfers.blob(bytesOf(bytes));
    this.request(call, shareFile(this.seats[session].core, blob, {name}, life));
  }

  /** @param {Call} call */
  fetch(call) {
    this.request(call, fetchWhole(this.seats[call.session].core, call.name));
  }

  /** @param {Call} call */
  api({session}) {
    return this.seats[session].api;
  }

  /**
   * The audit is given the core's events, since an advertiser or a browser shows its app only some.
   * @param {number} number @param {object} seat
   */
  async readEvents(number, seat) {
    const {observer, handles} = this;
    const {core, api} = seat;
    const events = core.events();
    /** @param {string} type @param {{sender: object}} handle @param {object} fields */
    const handOver = (type, handle, fields) => observer.event(
      number, {type, member: handle.sender}, {handle: handles.push(handle) - 1, ...fields});
    core.events = async function* () {
      let count = 0;
      for await (const event of events) {
        const incoming = event.stream || event.file;
        if (incoming) handOver("offered", incoming, {name: incoming.name});
        else if (event.type !== "invitation") observer.event(number, event);
        yield event;
        for (count++; count >= seat.allowed; ) await seat.mayRead.wait();
      }
    };
    for await (const item of api.invitations || api.events) {
      if (item.accept) handOver("invited", item, {bytes: base64(item.context)});
    }
  }

  /** @param {Call} call @param {Promise<object | void>} work */
  async request({session, request}, work) {
    const outcome = await work.catch(expected);
    this.observer.state(session, this.seats[session].core);
    this.observer.report("done", {request, ...outcome});
  }

  /** @param {Call} call @param {Promise<number>} work */
  async transfer({request}, work) {
    const outcome = await work.then((number) => ({number}), expected);
    this.observer.report("transferred", {request, number: 0, ...outcome});
  }
}
