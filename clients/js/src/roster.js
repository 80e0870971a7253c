import {Contact} from "./contact.js";
import {EightwayError, invalid, violation} from "./error.js";
import {DEPARTED, ROSTER} from "./limits.js";
import {isSameName} from "./names.js";

/** Everyone that a life can hear or be heard by, and those that it lately could. */
export class Roster {
  /** @param {string} home This life's `SERVICE/SESSION`. */
  constructor(home) {
    this.home = home;
    /** This life's own mesh; empty until it has been seated. */
    this.mesh = "";
    /** @type {Map<string, Contact>} */
    this.byLife = new Map();
    /** @type {Map<string, Contact>} */
    this.departed = new Map();
    /** @type {number[]} */
    this.freeRefs = [];
    /** @type {Set<Contact>} */
    this.refusers = new Set();
  }

  get all() {
    return [...this.byLife.values()];
  }

  /** Those that the app knows of. */
  get present() {
    return this.all.filter((contact) => !contact.hasRefused);
  }

  /**
   * A peer has several lives if it is in several bridged sessions.
   * @param {string} id
   */
  withID(id) {
    return this.all.filter(({member}) => member.id === id);
  }

  /** @param {string} home @param {string} mesh */
  seatedIn(home, mesh) {
    return this.all.filter(({member}) =>
      member.mesh !== null && isSameName(member.mesh, mesh) && isSameName(member.home, home));
  }

  /** @param {string} life @param {import("../index").Member} member */
  add(life, member) {
    if (this.byLife.size >= ROSTER) throw violation("the roster is too long");
    const contact = this.departed.get(life) || new Contact(life, member);
    contact.member = member;
    contact.ref = this.freeRefs.length > 0 ? Number(this.freeRefs.pop()) : this.byLife.size;
    this.departed.delete(life);
    this.byLife.set(life, contact);
    if (contact.hasRefused) this.refusers.add(contact);
    return contact;
  }

  /**
   * Its ref may be reused at once: the next holder's floor is above all that named this one.
   * @param {Contact} contact
   */
  remove(contact) {
    this.freeRefs.push(contact.ref);
    contact.ref = -1;
    this.byLife.delete(contact.life);
    this.refusers.delete(contact);
    this.departed.set(contact.life, contact);
    if (this.departed.size > DEPARTED) this.departed.delete(this.departed.keys().next().value);
  }

  /**
   * One life of that peer, so that it gets one copy: the one in this session, if it has one.
   * @param {string} id @param {string} topic
   */
  recipient(id, topic) {
    const lives = this.withID(id).filter((contact) => !contact.hasRefused);
    const reached = lives.filter((contact) => contact.hears(topic));
    const contact = reached.find(({member}) => isSameName(member.home, this.home)) || reached[0];
    if (contact) return contact;
    throw new EightwayError("unknown_peer", lives.length === 0
      ? `${id} is not in the roster of ${this.home}`
      : `no bridge carries the topic ${JSON.stringify(topic)} to ${id}`);
  }

  /**
   * @param {import("../index").Scope | Contact} scope @param {string} topic
   * @returns {import("./fields.js").Audience}
   */
  audience(scope, topic) {
    // A signal to one that has left still takes a number, so that it sees a gap if it returns.
    if (scope instanceof Contact) return scope.ref < 0 ? [] : [scope.ref];
    if (scope === "session") return this.refusers.size === 0 ? null : refs(this.present);
    if (scope === "mesh") return refs(this.seatedIn(this.home, this.mesh));
    if (!Array.isArray(scope)) {
      throw invalid('"to" must be "session", "mesh" or a list of peer IDs');
    }
    if (scope.length === 0) throw invalid("the list of recipients is empty");
    return refs(scope.map((id) => this.recipient(id, topic)));
  }
}

/** @param {Contact[]} contacts */
function refs(contacts) {
  const distinct = new Set(contacts.filter((contact) => !contact.hasRefused).map(({ref}) => ref));
  return [...distinct].sort((a, b) => a - b);
}
