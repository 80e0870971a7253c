import {bytesOf} from "./bytes.js";
import {EightwayError, asError, checkSize, invalid} from "./error.js";
import {failureFields} from "./frames.js";
import {LABEL, LONGEST_INVITATION} from "./limits.js";
import {leave, privateCore} from "./session.js";

/** @typedef {import("./session-core.js").SessionCore} SessionCore */

/** @param {SessionCore} core @param {string} ownID @returns {import("../index").Browser} */
export function makeBrowser(core, ownID) {
  /** @param {import("../index").Member} member */
  const isNearby = (member) => !member.isAway && member.id !== ownID;
  /** @type {Set<string>} Those that the events have told of. */
  const found = new Set();

  /** @returns {import("../index").Browser["events"]} */
  async function* events() {
    for await (const event of core.events()) {
      if (event.type !== "joined" && event.type !== "changed" && event.type !== "left") continue;
      const {member} = event;
      if (event.type !== "left" && isNearby(member)) {
        const type = found.has(member.id) ? "changed" : "found";
        found.add(member.id);
        yield {type, member};
      } else if (found.delete(member.id)) {
        yield {type: "lost", member};
      }
    }
  }

  return {
    get nearby() {
      return core.roster.present.map(({snapshot}) => snapshot).filter(isNearby);
    },
    get events() {
      return events();
    },
    stop: () => leave(core),

    async invite(peer, session, {context: data = "", timeout = 30000} = {}) {
      core.checkOpen();
      const {life, invitations} = privateCore(session, core);
      const context = bytesOf(data);
      checkSize("the context", context.length, LABEL);
      if (!(timeout >= 0)) throw invalid("a timeout is a number of milliseconds");
      timeout = Math.min(Math.ceil(timeout), LONGEST_INVITATION);
      const member = core.roster.withID(peer).find((m) => !m.isRefused && peer !== ownID);
      if (!member) throw new EightwayError("unknown_peer", `${peer} is not advertising`);
      const id = ++core.peerCore.lastInvitation;
      core.sendQueue.signal(member, {type: "invite", id, life, timeout, context});
      await invitations.expect(member.snapshot, id, timeout);
    },
  };
}

/** @param {SessionCore} core @returns {import("../index").Advertiser} */
export function makeAdvertiser(core) {
  async function* invitations() {
    for await (const event of core.events()) {
      if (event.type === "invitation") yield makeInvitation(core, event.invitation);
    }
  }
  return {
    get invitations() {
      return invitations();
    },
    stop: () => leave(core),
  };
}

/**
 * @param {SessionCore} core @param {import("./invitations.js").ReceivedInvitation} invited
 * @returns {import("../index").Invitation}
 */
function makeInvitation(core, invited) {
  const {member, id, context, timeout, deadline} = invited;
  let isAnswered = false;
  /** @param {EightwayError} error */
  function sendDecline(error) {
    if (core.isOpen) core.sendQueue.signal(member, {type: "decline", id, ...failureFields(error)});
  }
  return {
    sender: member.snapshot,
    context,
    timeout,

    async accept(session) {
      const {invitations} = privateCore(session, core);
      if (isAnswered) throw invalid("the invitation has been answered already");
      if (core.uplink.now() >= deadline) {
        throw new EightwayError("timeout", "the invitation has run out");
      }
      isAnswered = true;
      try {
        await invitations.accept(invited);
      } catch (error) {
        sendDecline(asError(error, "declined"));
        throw error;
      }
    },

    decline() {
      if (!isAnswered) sendDecline(new EightwayError("declined", "the invitation was declined"));
      isAnswered = true;
    },
  };
}
