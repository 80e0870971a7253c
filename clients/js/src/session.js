import {bytesOf, hex} from "./bytes.js";
import {checkSize, invalid} from "./error.js";
import {sendFile} from "./files.js";
import {history, receipts} from "./history.js";
import {random} from "./identity.js";
import {MESSAGE} from "./limits.js";
import {PRIVATE, checkKey, checkTopic} from "./names.js";
import {messageID} from "./records.js";
import {shareFile} from "./shared-files.js";
import {sharedState} from "./shared-state.js";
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

/** @param {Blob} file */
function checkBlob(file) {
  if (!file || !Number.isSafeInteger(file.size)) throw invalid("a file must be a Blob");
}

/** @param {Blob} file */
const nameOf = (file) => /** @type {File} */ (file).name || "file";

/** @param {SessionCore} core @param {string} peerID @returns {Session} */
export function makeSession(core, peerID) {
  /** @type {SessionCore["moderation"]["request"]} */
  async function moderate(...request) {
    core.checkOpen();
    return core.moderation.request(...request);
  }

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
    get rights() {
      return core.rights.current;
    },

    async send(data, {topic = "", to = "session", reliable = true, key} = {}) {
      core.checkOpen();
      const message = bytesOf(data);
      checkSize("the message", message.length, MESSAGE);
      checkTopic(topic);
      if (key === undefined) await core.sendQueue.send(message, topic, to, reliable);
      else if (to === "session" && reliable) await core.write(topic, checkKey(key), message);
      else throw invalid("a write to a key is always reliable, and for the whole session");
    },

    async remove(key, {topic = ""} = {}) {
      core.checkOpen();
      await core.write(checkTopic(topic), checkKey(key), null);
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
      checkBlob(file);
      const {name = nameOf(file)} = options;
      await sendFile(core.transfers.open(to, name, file.size), file, options);
    },

    history: (options = {}) => history(core, options),
    state: async (topic = "") => sharedState(session, core.store, checkTopic(topic)),
    receipts: () => receipts(core),

    async share(file, options = {}) {
      core.checkOpen();
      checkBlob(file);
      const {name = nameOf(file)} = options;
      const life = hex(random(8));
      await shareFile(core, file, {...options, name}, life);
      return messageID({life: peerID + life, number: 1}, 0);
    },

    kick: async (id) => void (await moderate("kick", id)),
    ban: async (id) => void (await moderate("ban", id)),
    unban: async (id) => void (await moderate("unban", id)),
    mute: async (id) => void (await moderate("mute", id)),
    unmute: async (id) => void (await moderate("unmute", id)),
    move: async (id, mesh) => void (await moderate("move", id, mesh)),
    forget: async (id) => void (await moderate("forget", id)),
    sanctions: () => moderate("list", ""),
  };
  cores.set(session, core);
  return session;
}
