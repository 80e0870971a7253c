// Turns what a client shows its app into reports.

import {RosterEntry} from "../../../clients/js/src/roster-entry.js";
import {RosterSync} from "../../../clients/js/src/roster-sync.js";

/** @typedef {import("../../../clients/js/index").Member} Member */

/** @param {Uint8Array} bytes */
export const base64 = (bytes) => Buffer.from(bytes).toString("base64");

/** @param {{reason: string, message: string} | null} [error] */
export const failure = (error) => (error ? {reason: error.reason, message: error.message} : {});

// The audit needs a member's life, last mesh and info version, which an app is not shown. They are
// noted as each snapshot is made, from the record that is being applied.
/** @type {WeakMap<Member, {life: string, mesh: string, source: number, version: number}>} */
const hidden = new WeakMap();
let applying = null;
const {apply} = RosterSync.prototype;
RosterSync.prototype.apply = function (record) {
  applying = record;
  apply.call(this, record);
  applying = null;
};
Object.defineProperty(RosterEntry.prototype, "snapshot", {
  get() {
    return this.shown;
  },
  set(snapshot) {
    const {life, shown} = this;
    const old = hidden.get(shown);
    const {mesh} = applying && applying.life === life ? applying : old;
    const {source, version} = shown && shown.info === snapshot.info ? old : applying.info;
    hidden.set(snapshot, {life, mesh, source, version});
    this.shown = snapshot;
  },
});

export class Observer {
  constructor() {
    /** @type {object[]} */
    this.reports = [];
    /** @type {Map<Member, {number: number, features: number}>} */
    this.members = new Map();
    this.lastMember = 0;
    /** @type {Map<number, string>} */
    this.states = new Map();
  }

  /** @param {string} kind @param {object} fields */
  report(kind, fields) {
    this.reports.push({kind, ...fields});
  }

  /** @param {Member} shown @param {number} [features] They matter only in a roster. */
  member(shown, features) {
    const known = this.members.get(shown);
    if (known && (features === undefined || features === known.features)) return known.number;
    const number = ++this.lastMember;
    this.members.set(shown, {number, features});
    const {life, mesh, source, version} = hidden.get(shown);
    const record = {
      ...shown, life: life.slice(32), mesh: shown.mesh || mesh, isSeated: shown.mesh !== null,
      source, version, features: features || 0,
    };
    this.report("member", {number, record});
    return number;
  }

  /**
   * Reports it only if it has changed.
   * @param {number} session
   * @param {import("../../../clients/js/src/session-core.js").SessionCore} core
   */
  state(session, {roster: {mesh, present}, phase, ending}) {
    const roster = present.map(({snapshot, features}) => this.member(snapshot, features));
    const key = `${mesh} ${phase} ${roster}`;
    if (this.states.get(session) === key) return;
    this.states.set(session, key);
    const ended = failure(phase === "ended" ? ending : null);
    this.report("state", {session, mesh: mesh || null, roster, ...ended});
  }

  /** @param {number} session @param {object} event @param {object} fields */
  event(session, {type, member, message, mesh, reason, count, error}, fields = {}) {
    const about = message ? message.sender : member;
    this.report("event", {
      session, event: type, member: about && this.member(about), mesh, reason, number: count,
      ...(message && {topic: message.topic, bytes: base64(message.data)}), ...failure(error),
      ...fields,
    });
  }
}
