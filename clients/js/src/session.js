import {bytesOf} from "./bytes.js";
import {checkSize, invalid} from "./error.js";
import {sendFile} from "./files.js";
import {MESSAGE} from "./limits.js";
import {PRIVATE, checkText} from "./names.js";
import {outgoingStream} from "./streams.js";

/**
 * @typedef {import("../index").Session} Session
 * @typedef {import("./session-core.js").SessionCore} SessionCore
 */

/** @type {WeakMap<Session, SessionCore>} */
const cores = new WeakMap();

/**
 * The core behind a session that `nearby`, an advertiser or a browser, may bring peers into.
 * @param {Session} session @param {SessionCore} nearby
 */
export function privateCore(session, nearby) {
  const core = cores.get(session);
  if (!core || core.path.session !== PRIVATE) {
    throw invalid("only a private session is entered by invitation");
  }
  core.checkOpen();
  if (core.peerCore !== nearby.peerCore) {
    throw invalid("the session has another peer, service or options");
  }
  return core;
}

/**
 * It writes at once, since a page that is closing gets no further turn.
 * @param {SessionCore} core
 */
export function leave(core) {
  core.leave();
  core.uplink.write();
  return core.ended.promise;
}

/** @param {SessionCore} core @returns {Session} */
export function makeSession(core) {
  /** @type {Session} */
  const session = {
    service: core.path.service,
    name: core.path.session,
    get mesh() {
      return core.roster.mesh;
    },
    get roster() {
      return core.roster.present.map(({snapshot}) => snapshot);
    },
    get events() {
      // Only an advertiser's core has any other kind.
      return /** @type {Session["events"]} */ (core.events());
    },
    get shedCount() {
      return core.sender.shed;
    },

    async send(data, {topic = "", to = "session", reliable = true} = {}) {
      core.checkOpen();
      const message = bytesOf(data);
      checkSize("the message", message.length, MESSAGE);
      await core.sendQueue.send(message, checkText("a topic", topic, 0, 255), to, reliable);
    },

    async flush() {
      core.checkOpen();
      await core.sendQueue.flush();
    },

    async leave({flush = true} = {}) {
      // What did not arrive is told in the events.
      if (flush) await session.flush().catch(() => {});
      await leave(core);
    },

    openStream(name, to) {
      core.checkOpen();
      return outgoingStream(core.transfers.open(to, name, null));
    },

    async sendFile(file, to, options = {}) {
      core.checkOpen();
      if (!file || !Number.isSafeInteger(file.size)) throw invalid("a file must be a Blob");
      const {name = /** @type {File} */ (file).name || "file"} = options;
      await sendFile(core.transfers.open(to, name, file.size), file, options);
    },
  };
  cores.set(session, core);
  return session;
}
