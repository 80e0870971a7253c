import {bytesOf} from "./bytes.js";
import {checkSize, invalid} from "./error.js";
import {sendFile} from "./files.js";
import {MESSAGE} from "./limits.js";
import {PRIVATE, checkText} from "./names.js";
import {outgoingStream} from "./streams.js";

/**
 * @typedef {import("../index").Session} Session
 * @typedef {import("./stay.js").Stay} Stay
 */

/** @type {WeakMap<Session, Stay>} */
const stays = new WeakMap();

/**
 * The stay behind a session that `nearby`, an advertiser or a browser, may bring peers into.
 * @param {Session} session @param {Stay} nearby
 */
export function privateStay(session, nearby) {
  const stay = stays.get(session);
  if (!stay || stay.path.session !== PRIVATE) {
    throw invalid("only a private session is entered by invitation");
  }
  stay.checkOpen();
  if (stay.core !== nearby.core) throw invalid("the session has another peer, service or options");
  return stay;
}

/**
 * It writes at once, since a page that is closing gets no further turn.
 * @param {Stay} stay
 */
export function leave(stay) {
  stay.leave();
  stay.uplink.write();
  return stay.ended.promise;
}

/** @param {Stay} stay @returns {Session} */
export function makeSession(stay) {
  /** @type {Session} */
  const session = {
    service: stay.path.service,
    name: stay.path.session,
    get mesh() {
      return stay.roster.mesh;
    },
    get roster() {
      return stay.roster.present.map(({member}) => member);
    },
    get events() {
      // Only an advertiser's stay has any other kind.
      return /** @type {Session["events"]} */ (stay.events());
    },
    get shedCount() {
      return stay.sender.shed;
    },

    async send(data, {topic = "", to = "session", reliable = true} = {}) {
      stay.checkOpen();
      const message = bytesOf(data);
      checkSize("the message", message.length, MESSAGE);
      await stay.requests.send(message, checkText("a topic", topic, 0, 255), to, reliable);
    },

    async flush() {
      stay.checkOpen();
      await stay.requests.flush();
    },

    async leave({flush = true} = {}) {
      // What did not arrive is told in the events.
      if (flush) await session.flush().catch(() => {});
      await leave(stay);
    },

    openStream(name, to) {
      stay.checkOpen();
      return outgoingStream(stay.transfers.open(to, name, null));
    },

    async sendFile(file, to, options = {}) {
      stay.checkOpen();
      if (!file || !Number.isSafeInteger(file.size)) throw invalid("a file must be a Blob");
      const {name = /** @type {File} */ (file).name || "file"} = options;
      await sendFile(stay.transfers.open(to, name, file.size), file, options);
    },
  };
  stays.set(session, stay);
  return session;
}
