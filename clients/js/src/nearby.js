import {bytesOf} from "./bytes.js";
import {EightwayError, asError, checkSize, invalid} from "./error.js";
import {LABEL, LONGEST_INVITATION} from "./limits.js";
import {leave, privateStay} from "./session.js";

/** @typedef {import("./stay.js").Stay} Stay */

/** @param {Stay} stay @param {string} ownID @returns {import("../index").Browser} */
export function makeBrowser(stay, ownID) {
  /** @param {import("../index").Member} member */
  const isNearby = (member) => !member.isAway && member.id !== ownID;
  /** @type {Set<string>} Those that the events have told of. */
  const found = new Set();

  /** @returns {import("../index").Browser["events"]} */
  async function* events() {
    for await (const event of stay.events()) {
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
      return stay.roster.present.map(({member}) => member).filter(isNearby);
    },
    get events() {
      return events();
    },
    stop: () => leave(stay),

    async invite(peer, session, {context: data = "", timeout = 30000} = {}) {
      stay.checkOpen();
      const {life, invitations} = privateStay(session, stay);
      const context = bytesOf(data);
      checkSize("the context", context.length, LABEL);
      if (!(timeout >= 0)) throw invalid("a timeout is a number of milliseconds");
      timeout = Math.min(Math.ceil(timeout), LONGEST_INVITATION);
      const contact = stay.roster.present.find(({member}) => member.id === peer && peer !== ownID);
      if (!contact) throw new EightwayError("unknown_peer", `${peer} is not advertising`);
      const id = ++stay.core.lastInvitation;
      stay.requests.signal(contact, {type: "invite", id, life, timeout, context});
      await invitations.expect(contact.member, id, timeout);
    },
  };
}

/** @param {Stay} stay @returns {import("../index").Advertiser} */
export function makeAdvertiser(stay) {
  async function* invitations() {
    for await (const event of stay.events()) {
      if (event.type === "invitation") yield makeInvitation(stay, event.invitation);
    }
  }
  return {
    get invitations() {
      return invitations();
    },
    stop: () => leave(stay),
  };
}

/**
 * @param {Stay} stay @param {import("./invitations.js").Invited} invited
 * @returns {import("../index").Invitation}
 */
function makeInvitation(stay, invited) {
  const {contact, id, context, timeout, deadline} = invited;
  let isAnswered = false;
  /** @param {EightwayError} error */
  function refuse({reason, message}) {
    if (stay.isOpen) stay.requests.signal(contact, {type: "decline", id, reason, message});
  }
  return {
    sender: contact.member,
    context,
    timeout,

    async accept(session) {
      const {invitations} = privateStay(session, stay);
      if (isAnswered) throw invalid("the invitation has been answered already");
      if (stay.uplink.now() >= deadline) {
        throw new EightwayError("timeout", "the invitation has run out");
      }
      isAnswered = true;
      try {
        await invitations.accept(invited);
      } catch (error) {
        refuse(asError(error, "declined"));
        throw error;
      }
    },

    decline() {
      if (!isAnswered) refuse(new EightwayError("declined", "the invitation was declined"));
      isAnswered = true;
    },
  };
}
