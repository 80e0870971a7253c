import {hex} from "./bytes.js";
import {Clock} from "./clock.js";
import {Dialler} from "./dialler.js";
import {EightwayError} from "./error.js";
import {random} from "./identity.js";
import {RELAY_SILENCE} from "./limits.js";
import {PeerCore} from "./peer-core.js";
import {Scheduler} from "./scheduler.js";

/** The clock is read this often, so that it can tell a stop from a quiet spell. */
const TICK = 1000;

/** Runs a `PeerCore` with real sockets and time, for as long as it has a session. */
export class ServiceClient {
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
    /** @type {Map<import("./session-core.js").SessionCore, number>} First joins' deadlines. */
    this.joins = new Map();
    this.scheduler = new Scheduler(() => this.turn(), () => this.wake(false));
    this.clock = new Clock(() => this.wake(true));
    this.core =
      new PeerCore(name, info, hex(random(8)), () => this.clock.now(), () => this.scheduler.soon());
    this.dialler = new Dialler(
      urls, Constructor, credentials, this.core.uplink,
      (socket, terms) => {
        this.socket = socket;
        socket.listener = this.core;
        this.core.attach(socket, terms);
      },
      (error) => {
        this.core.detach(error);
        this.scheduler.soon();
      });
  }

  /**
   * @param {import("./names.js").JoinPath} path
   * @param {import("./generation.js").Generation} generation
   * @param {number} timeout
   */
  async join(path, generation, timeout) {
    const session = this.core.join(path, hex(random(8)), generation);
    this.joins.set(session, this.clock.now() + timeout);
    await session.seated.promise;
    return session;
  }

  /**
   * After a long stop the socket is probably dead, but may take long to say so. It is kept, and
   * read, until a new one is ready to take over.
   * @param {boolean} wasStopped
   */
  wake(wasStopped) {
    if (wasStopped || !this.core.uplink.transport) this.dialler.start();
    this.scheduler.soon();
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
    for (const [session, deadline] of this.joins) {
      if (session.phase === "joining" && now >= deadline) session.abandon(dialler.problem);
      if (session.phase !== "joining") this.joins.delete(session);
    }
    core.turn();
    if (core.sessions.size === 0) return this.close();
    const deadline = Math.min(core.deadline, dialler.deadline, ...this.joins.values());
    this.scheduler.after(Math.max(0, Math.min(TICK, deadline - this.clock.now())));
  }

  close() {
    this.isClosed = true;
    this.scheduler.stop();
    this.dialler.stop();
    this.core.detach(null);
    this.onClose();
  }
}
