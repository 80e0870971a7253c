import {EightwayError, invalid, violation} from "./error.js";
import {Groups} from "./groups.js";
import {DEPARTED, ROSTER} from "./limits.js";
import {isSameName} from "./names.js";
import {RosterEntry} from "./roster-entry.js";

/** @param {{home: string, mesh: string | null}} place */
const seatOf = ({home, mesh}) => (mesh === null ? null : `${home}/${mesh}`.normalize());

/** Everyone that a life can hear or be heard by, and those that it lately could. */
export class Roster {
  /** @param {string} home This life's `SERVICE/SESSION`. */
  constructor(home) {
    this.home = home;
    /** This life's own mesh; empty until it has been seated. */
    this.mesh = "";
    /** @type {Map<string, RosterEntry>} */
    this.byLife = new Map();
    /** @type {Groups<RosterEntry>} */
    this.byID = new Groups();
    /** @type {Groups<RosterEntry>} */
    this.bySeat = new Groups();
    /** @type {Map<string, RosterEntry>} */
    this.departed = new Map();
    /** @type {number[]} */
    this.freeRefs = [];
    /** @type {Set<RosterEntry>} */
    this.refused = new Set();
    /** @type {number[] | null} The refs of those present. Null when out of date. */
    this.presentRefs = null;
  }

  get all() {
    return [...this.byLife.values()];
  }

  /** Those that the app knows of. */
  get present() {
    return this.all.filter((member) => !member.isRefused);
  }

  /**
   * A peer has several lives if it is in several bridged sessions.
   * @param {string} id
   */
  withID(id) {
    return this.byID.get(id);
  }

  /** @param {string} home @param {string} mesh */
  seatedIn(home, mesh) {
    return this.bySeat.get(seatOf({home, mesh}));
  }

  /** @param {string} life @param {import("../index").Member} snapshot */
  add(life, snapshot) {
    if (this.byLife.size >= ROSTER) throw violation("the roster is too long");
    const member = this.departed.get(life) || new RosterEntry(life, snapshot);
    member.snapshot = snapshot;
    member.ref = this.freeRefs.length > 0 ? Number(this.freeRefs.pop()) : this.byLife.size;
    this.departed.delete(life);
    this.byLife.set(life, member);
    this.byID.add(snapshot.id, member);
    this.bySeat.add(seatOf(snapshot), member);
    if (member.isRefused) this.refused.add(member);
    this.presentRefs = null;
    return member;
  }

  /** @param {RosterEntry} member @param {import("../index").Member} snapshot */
  update(member, snapshot) {
    if (snapshot.mesh !== member.snapshot.mesh) {
      this.bySeat.delete(seatOf(member.snapshot), member);
      this.bySeat.add(seatOf(snapshot), member);
    }
    member.snapshot = snapshot;
  }

  /** @param {RosterEntry} member */
  refuse(member) {
    member.isRefused = true;
    this.refused.add(member);
    this.presentRefs = null;
  }

  /**
   * Its ref may be reused at once: the next holder's floor is above all that named this one.
   * @param {RosterEntry} member
   */
  remove(member) {
    this.freeRefs.push(member.ref);
    member.ref = -1;
    this.byLife.delete(member.life);
    this.byID.delete(member.snapshot.id, member);
    this.bySeat.delete(seatOf(member.snapshot), member);
    this.refused.delete(member);
    this.presentRefs = null;
    this.departed.set(member.life, member);
    if (this.departed.size > DEPARTED) this.departed.delete(this.departed.keys().next().value);
  }

  /**
   * One life of that peer, so that it gets one copy: the one in this session, if it has one.
   * @param {string} id @param {string} topic
   */
  recipient(id, topic) {
    const lives = this.withID(id).filter((member) => !member.isRefused);
    const reached = lives.filter((member) => member.isReachedBy(topic));
    const member = reached.find(({snapshot}) => isSameName(snapshot.home, this.home)) || reached[0];
    if (member) return member;
    throw new EightwayError("unknown_peer", lives.length === 0
      ? `${id} is not in the roster of ${this.home}`
      : `no bridge carries the topic ${JSON.stringify(topic)} to ${id}`);
  }

  /**
   * @param {import("../index").Scope | RosterEntry} scope @param {string} topic
   * @returns {import("./fields.js").Audience}
   */
  audience(scope, topic) {
    if (scope instanceof RosterEntry) return scope.alone;
    if (scope === "session") {
      if (this.refused.size === 0) return null;
      return this.presentRefs || (this.presentRefs = refs(this.present));
    }
    if (scope === "mesh") return refs(this.seatedIn(this.home, this.mesh));
    if (!Array.isArray(scope)) {
      throw invalid('"to" must be "session", "mesh" or a list of peer IDs');
    }
    if (scope.length === 0) throw invalid("the list of recipients is empty");
    return refs(scope.map((id) => this.recipient(id, topic)));
  }
}

/** @param {RosterEntry[]} members */
function refs(members) {
  const distinct = new Set(members.filter((member) => !member.isRefused).map(({ref}) => ref));
  return [...distinct].sort((a, b) => a - b);
}
