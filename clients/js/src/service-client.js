import {hex} from "./bytes.js";
import {Clock} from "./clock.js";
import {Dialler} from "./dialler.js";
import {EightwayError} from "./error.js";
import {random} from "./identity.js";
import {STEP_TIME} from "./limits.js";
import {PeerCore} from "./peer-core.js";
import {Scheduler} from "./scheduler.js";

/**
 * @typedef {import("./session-core.js").SessionCore} SessionCore
 * @typedef {{session: SessionCore, start: number, timeout: number}} Join
 */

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
    /** @type {Set<Join>} The sessions that have not been seated yet. */
    this.joins = new Set();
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
    this.joins.add({session, start: this.clock.now(), timeout});
    await session.seated.promise;
    return session;
  }

  /**
   * A join outlasts its timeout while a handshake that began in time, or the join itself, gets on.
   * @param {Join} join
   */
  deadlineOf({session, start, timeout}) {
    const progress =
      this.core.uplink.transport ? session.joinProgress : this.dialler.lastAnswer(start + timeout);
    return Math.max(start + timeout, progress + Math.min(timeout, STEP_TIME));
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
      const problem = `the relay was silent for ${Math.round(core.silenceLimit / 1000)} s`;
      socket.fail(new EightwayError("timeout", problem));
    }
    dialler.advance();
    if (dialler.isRefusedByAll && !core.uplink.transport) core.fail(dialler.problem);
    for (const join of this.joins) {
      const {session} = join;
      const isLate = session.phase === "joining" && now >= this.deadlineOf(join);
      if (isLate) session.abandon(dialler.problem);
      if (session.phase !== "joining") this.joins.delete(join);
    }
    core.turn();
    if (core.sessions.size === 0) return this.close();
    const joins = [...this.joins].map((join) => this.deadlineOf(join));
    const deadline = Math.min(core.deadline, dialler.deadline, ...joins);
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
