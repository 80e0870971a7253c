import {Alarm} from "./alarm.js";
import {hex} from "./bytes.js";
import {Clock} from "./clock.js";
import {Core} from "./core.js";
import {Dialler} from "./dialler.js";
import {EightwayError} from "./error.js";
import {random} from "./identity.js";
import {RELAY_SILENCE} from "./limits.js";

/** The clock is read this often, so that it can tell a stop from a quiet spell. */
const TICK = 1000;

/** Runs a `Core` with real sockets and time, for as long as it has a session. */
export class Connection {
  /**
   * @param {string} name
   * @param {import("./fields.js").VersionedInfo} info
   * @param {import("./handshake.js").Credentials} credentials
   * @param {string[]} urls
   * @param {typeof WebSocket} Constructor
   * @param {() => void} onClose
   */
  constructor(name, info, credentials, urls, Constructor, onClose) {
    this.onClose = onClose;
    this.isClosed = false;
    /** @type {import("./socket.js").Socket | null} */
    this.socket = null;
    /** @type {Map<import("./stay.js").Stay, number>} When each first join runs out of time. */
    this.joins = new Map();
    this.alarm = new Alarm(() => this.turn(), () => this.wake(false));
    this.clock = new Clock(() => this.wake(true));
    this.core =
      new Core(name, info, hex(random(8)), () => this.clock.now(), () => this.alarm.soon());
    this.dialler = new Dialler(
      urls, Constructor, credentials, this.core.uplink,
      (socket, terms) => {
        this.socket = socket;
        socket.listener = this.core;
        this.core.attach(socket, terms);
      },
      (error) => {
        this.core.detach(error);
        this.alarm.soon();
      });
  }

  /** @param {import("./names.js").Path} path @param {number} timeout */
  async join(path, timeout) {
    const stay = this.core.join(path, hex(random(8)));
    this.joins.set(stay, this.clock.now() + timeout);
    await stay.seated.promise;
    return stay;
  }

  /**
   * After a long stop the socket is probably dead, but may take long to say so. It is kept, and
   * read, until a new one is ready to take over.
   * @param {boolean} wasStopped
   */
  wake(wasStopped) {
    if (wasStopped || !this.core.uplink.transport) this.dialler.start();
    this.alarm.soon();
  }

  turn() {
    if (this.isClosed) return;
    const {core, dialler, socket} = this;
    const now = this.clock.now();
    if (socket && core.isRelaySilent) {
      const problem = `the relay was silent for ${RELAY_SILENCE / 1000} s`;
      socket.fail(new EightwayError("timeout", problem));
    }
    dialler.advance();
    if (dialler.isRefusedByAll && !core.uplink.transport) core.fail(dialler.problem);
    for (const [stay, deadline] of this.joins) {
      if (stay.phase === "joining" && now >= deadline) stay.abandon(dialler.problem);
      if (stay.phase !== "joining") this.joins.delete(stay);
    }
    core.turn();
    if (core.stays.size === 0) return this.close();
    const deadline = Math.min(core.deadline, dialler.deadline, ...this.joins.values());
    this.alarm.after(Math.max(0, Math.min(TICK, deadline - this.clock.now())));
  }

  close() {
    this.isClosed = true;
    this.alarm.stop();
    this.dialler.stop();
    this.core.detach(null);
    this.onClose();
  }
}
