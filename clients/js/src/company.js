import {violation} from "./error.js";
import {LARGEST_MESH, ROSTER} from "./limits.js";
import {isSameName} from "./names.js";

/**
 * @typedef {import("../index").Member} Member
 * @typedef {import("./contact.js").Contact} Contact
 * @typedef {import("./frames.js").Frame} Frame
 */

/** @param {Member} member @param {string | null} mesh */
const sitsIn = (member, mesh) =>
  member.mesh === null || mesh === null ? member.mesh === mesh : isSameName(member.mesh, mesh);

/** @param {Member} member */
const infoText = (member) => JSON.stringify(Object.entries(member.info).sort());

/** Keeps a roster in step with what relays say, and tells the app and the sender of each change. */
export class Company {
  /**
   * @param {import("./uplink.js").Uplink} uplink
   * @param {import("./roster.js").Roster} roster
   * @param {import("./receiver.js").Receiver} receiver
   * @param {import("./sender.js").Sender} sender
   * @param {(contact: Contact, reason: string) => void} onLeft
   */
  constructor(uplink, roster, receiver, sender, onLeft) {
    this.uplink = uplink;
    this.roster = roster;
    this.receiver = receiver;
    this.sender = sender;
    this.onLeft = onLeft;
    /** When those still missing since the last join are given up. */
    this.deadline = Infinity;
    /** @type {Frame[] | null} A relay's whole roster is gathered first and applied as one. */
    this.snapshot = [];
  }

  get missing() {
    return this.deadline === Infinity ? [] : this.roster.all.filter((c) => !c.isVouchedFor);
  }

  disconnected() {
    this.snapshot = [];
    this.deadline = Infinity;
  }

  /** @param {Frame} record */
  member(record) {
    if (!this.snapshot) return this.apply(record);
    if (this.snapshot.length >= ROSTER) throw violation("the roster is too long");
    // The certificate is of no use here, and would keep its frame alive.
    this.snapshot.push({...record, certificate: null});
  }

  /** @param {Contact} contact @param {Frame} frame */
  left(contact, {reason, acked, due}) {
    contact.acked = Math.max(contact.acked, acked);
    if (due > (contact.received || 0)) this.tell(contact, {type: "gap", member: contact.member});
    this.remove(contact, reason);
  }

  /** @param {string} mesh */
  joined(mesh) {
    const {snapshot, roster} = this;
    if (!snapshot) throw violation("joined came twice");
    this.snapshot = null;
    for (const contact of roster.all) contact.isVouchedFor = false;
    for (const record of snapshot) {
      const known = roster.byLife.get(record.life);
      if (known) known.isVouchedFor = sitsIn(known.member, record.seated ? record.mesh : null);
    }
    const isFirst = roster.mesh === "";
    if (!isFirst && !isSameName(mesh, roster.mesh)) {
      this.makeRoom(roster.home, mesh);
      this.receiver.report({type: "seated", mesh});
    }
    roster.mesh = mesh;
    for (const record of snapshot) this.apply(record);
    if (isFirst) this.receiver.report({type: "seated", mesh});

    // A relay that has just started knows only those who are back, so the rest get their grace.
    for (const contact of roster.all.filter((c) => !c.isVouchedFor)) {
      this.change(contact, {isAway: true});
      this.deadline = this.uplink.now() + this.uplink.terms.grace;
    }
  }

  /** @param {Contact} contact */
  refusedBy(contact) {
    this.tell(contact, {type: "left", member: contact.member, reason: "refused"});
    contact.hasRefused = true;
    this.roster.refusers.add(contact);
    this.onLeft(contact, "refused");
  }

  advance() {
    if (this.uplink.now() < this.deadline) return;
    for (const contact of this.missing) this.remove(contact, "timeout");
    this.deadline = Infinity;
  }

  /** @param {Frame} record */
  apply(record) {
    const {life, name, away: isAway, info: {source, version, pairs}} = record;
    const id = life.slice(0, 32);
    const home = `${record.service}/${record.session}`;
    const mesh = record.seated ? record.mesh : null;
    const info = Object.freeze(Object.fromEntries(pairs));
    let contact = this.roster.byLife.get(life);
    const twins = this.roster.withID(id)
        .filter((other) => other !== contact && isSameName(other.member.home, home));
    // A relay may keep the seat of a life that ended on another, which it is not linked to.
    if (!contact && isAway && twins.some((twin) => !twin.isVouchedFor)) return;
    for (const twin of twins) this.remove(twin, "replaced");
    if (mesh !== null && !(contact && sitsIn(contact.member, mesh))) this.makeRoom(home, mesh);

    if (contact) {
      // A restarted relay may not have seen an advert again yet.
      const isStale = (source - contact.rank.source || version - contact.rank.version) < 0;
      if (!isStale) contact.rank = {source, version};
      this.change(contact, {name, mesh, isAway, info: isStale ? contact.member.info : info});
    } else {
      contact = this.roster.add(life, Object.freeze({id, name, info, mesh, isAway, home}));
      contact.rank = {source, version};
      this.tell(contact, {type: "joined", member: contact.member});
    }
    contact.isVouchedFor = true;
    this.sender.setReach(contact, record.reach);
  }

  /**
   * If a full mesh gains a peer, one that is missing has lost its seat. It stays in the roster and
   * is still owed its messages, since it may return to another mesh.
   * @param {string} home @param {string} mesh
   */
  makeRoom(home, mesh) {
    const {roster} = this;
    const seated = roster.seatedIn(home, mesh);
    const own = isSameName(home, roster.home) && isSameName(mesh, roster.mesh) ? 1 : 0;
    const isOurService = home.split("/")[0] === roster.home.split("/")[0];
    const size = isOurService ? this.uplink.terms.meshSize : LARGEST_MESH;
    const excess = Math.max(0, seated.length + own + 1 - size);
    for (const contact of seated.filter((c) => !c.isVouchedFor).slice(0, excess)) {
      this.change(contact, {isAway: true, mesh: null});
    }
  }

  /** @param {Contact} contact @param {Partial<Member>} changes */
  change(contact, changes) {
    const old = contact.member;
    const member = Object.freeze({...old, ...changes});
    contact.member = member;
    const isSame = sitsIn(old, member.mesh) && old.isAway === member.isAway &&
      infoText(old) === infoText(member);
    if (!isSame) this.tell(contact, {type: "changed", member});
  }

  /** @param {Contact} contact @param {string} reason */
  remove(contact, reason) {
    this.sender.setReach(contact, false);
    this.receiver.closeLane(contact);
    this.roster.remove(contact);
    this.onLeft(contact, reason);
    this.tell(contact, {type: "left", member: contact.member, reason});
  }

  /** @param {Contact} contact @param {import("../index").SessionEvent} event */
  tell(contact, event) {
    if (!contact.hasRefused) this.receiver.report(event);
  }
}
