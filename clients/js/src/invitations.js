import {EightwayError} from "./error.js";
import {MERGE_RETRY, SESSION_PEERS} from "./limits.js";
import {Ticket} from "./waiting.js";

/**
 * @typedef {import("../index").Member} Member
 * @typedef {object} Invited An invitation that an advertiser has been sent.
 * @property {import("./contact.js").Contact} contact The inviter as a browser.
 * @property {string} life The inviter in its private session.
 * @property {number} id
 * @property {Uint8Array} context
 * @property {number} timeout
 * @property {number} deadline
 * @typedef {{ticket: Ticket, member: Member, deadline: number, id?: number, life?: string}} Wait
 *   It has an `id` if this side invited, and a `life` to merge with if it accepted.
 */

/** One that is accepted at the last moment still has this long to connect. */
const TIME_TO_CONNECT = 5000;

/** The peers that one private session is waiting for, because it invited them or accepted. */
export class Invitations {
  /**
   * @param {number} slot
   * @param {import("./uplink.js").Uplink} uplink
   * @param {import("./company.js").Company} company
   * @param {import("./receiver.js").Receiver} receiver
   */
  constructor(slot, uplink, company, receiver) {
    this.slot = slot;
    this.uplink = uplink;
    this.company = company;
    this.receiver = receiver;
    /** @type {Set<Wait>} */
    this.waits = new Set();
    this.nextMerge = Infinity;
  }

  get deadline() {
    return Math.min(this.nextMerge, ...[...this.waits].map((wait) => wait.deadline));
  }

  /** @param {Member} member @param {number} id @param {number} timeout */
  expect(member, id, timeout) {
    return this.add({ticket: new Ticket(), member, id, deadline: this.uplink.now() + timeout});
  }

  /** @param {Invited} invited */
  accept({contact, life, deadline}) {
    this.mergeSoon();
    deadline = Math.max(deadline, this.uplink.now() + TIME_TO_CONNECT);
    return this.add({ticket: new Ticket(), member: contact.member, life, deadline});
  }

  mergeSoon() {
    this.nextMerge = this.uplink.now();
  }

  /** @param {EightwayError} error @param {(wait: Wait) => boolean} isOver */
  fail(error, isOver = () => true) {
    for (const wait of this.waits) if (isOver(wait)) this.end(wait, error);
  }

  advance() {
    const now = this.uplink.now();
    for (const wait of this.waits) {
      const arrival = this.arrival(wait);
      if (arrival && arrival.hasRefused) {
        this.end(wait, new EightwayError("refused", "the other peer would not accept this one"));
      } else if (arrival) {
        this.end(wait);
      } else if (now >= wait.deadline) {
        this.end(wait, new EightwayError("timeout", "the invitation was not answered in time"));
      }
    }
    if (now < this.nextMerge) return;
    // The relay may not know a life yet, and keeps no request, so it is asked again.
    const lives = [...this.waits, ...this.company.missing]
      .flatMap(({life}) => (life ? [life] : [])).slice(0, SESSION_PEERS);
    this.nextMerge = lives.length > 0 ? now + MERGE_RETRY : Infinity;
    if (lives.length > 0) this.uplink.send({type: "merge", slot: this.slot, lives});
  }

  /** @param {Wait} wait */
  arrival({life, member}) {
    const {roster} = this.company;
    // One that is away may have started afresh, and then only its new life counts.
    return life ? roster.byLife.get(life) : roster.withID(member.id).find((c) => !c.member.isAway);
  }

  /** @param {Member} member */
  isNews({id}) {
    return ![...this.waits, ...this.company.roster.present].some(({member}) => member.id === id);
  }

  /** @param {Wait} wait */
  add(wait) {
    if (this.isNews(wait.member)) this.receiver.report({type: "connecting", member: wait.member});
    this.waits.add(wait);
    this.uplink.wantTurn();
    return wait.ticket.promise;
  }

  /** @param {Wait} wait @param {EightwayError} [error] */
  end(wait, error) {
    const {ticket, member} = wait;
    this.waits.delete(wait);
    ticket.settle(error);
    if (error && this.isNews(member)) this.receiver.report({type: "notConnected", member, error});
  }
}
