import {utf8} from "./bytes.js";
import {checkSize} from "./error.js";
import {LABEL} from "./limits.js";
import {Partner} from "./partner.js";

/**
 * @typedef {import("./contact.js").Contact} Contact
 * @typedef {import("./error.js").EightwayError} EightwayError
 */

/** A life's streams and files, by the peer at the other end. */
export class Transfers {
  /** @param {import("./requests.js").Requests} requests */
  constructor(requests) {
    this.requests = requests;
    /** @type {Map<Contact, Partner>} */
    this.partners = new Map();
    this.lastID = 0;
  }

  /** Whether a writer to a peer that is not stuck waits for the window. */
  get isWaitingForWindow() {
    const {hasRoomForBulk, sender} = this.requests;
    return !hasRoomForBulk &&
      [...this.partners.values()].some((p) => p.blocked.size > 0 && !sender.stuck.has(p.contact));
  }

  /** @param {string} to @param {string} name @param {number | null} size */
  open(to, name, size) {
    checkSize("the name", utf8(name).length, LABEL);
    return this.partner(this.requests.roster.recipient(to, "")).open(++this.lastID, name, size);
  }

  /** @param {Contact} contact */
  partner(contact) {
    const partner = this.partners.get(contact) || new Partner(contact, this.requests);
    this.partners.set(contact, partner);
    return partner;
  }

  /** @param {Contact} contact @param {EightwayError} error */
  interrupt(contact, error) {
    const partner = this.partners.get(contact);
    if (partner) partner.interrupt(error);
  }

  /**
   * What has wholly arrived can still be read, for as long as the app holds it.
   * @param {Contact} contact @param {EightwayError} error
   */
  part(contact, error) {
    this.interrupt(contact, error);
    this.partners.delete(contact);
  }

  /** @param {EightwayError} error */
  failAll(error) {
    for (const contact of this.partners.keys()) this.part(contact, error);
  }

  advance() {
    for (const partner of this.partners.values()) partner.advance();
  }
}
