import {IncomingSignals} from "./incoming-signals.js";
import {OutgoingSignals} from "./outgoing-signals.js";
import {Reassembly} from "./reassembly.js";

/**
 * @typedef {import("../index").Member} Member
 * @typedef {import("./fields.js").Audience} Audience
 */

/** What one life knows of another. It is remembered after `left`, in case the other returns. */
export class RosterEntry {
  /** @param {string} life @param {Member} snapshot */
  constructor(life, snapshot) {
    this.life = life;
    this.snapshot = snapshot;
    /** The source and version of its info. */
    this.rank = {source: 0, version: 0};
    /** Those of its latest record. */
    this.features = 0;
    /** It has the feature `resume`. That holds through a relay that does not pass it on. */
    this.resumes = false;
    /** @type {import("./generation.js").Generation | null} */
    this.generation = null;
    /** Its number in `track` frames and audiences; -1 while it is not in the roster. */
    this.ref = -1;
    /** The present relay has not listed it, as after a restart until it is back. */
    this.isMissing = false;
    /** One side has turned the other down. It is still acknowledged, but otherwise gone. */
    this.isRefused = false;
    /** Why it last left the roster. */
    this.leftReason = "";

    /** @type {import("./fields.js").Reach} */
    this.reach = false;
    /** It is owed only batches above this. */
    this.floor = 0;
    this.floorsGiven = 0;
    /** How far it had acknowledged when the relay last said. */
    this.acked = 0;
    /** How many messages this life had sent when it first learned of it. */
    this.sentBefore = 0;
    this.signalsOut = new OutgoingSignals();

    /** @type {number | null} The highest number taken from it; null until its first `open`. */
    this.received = null;
    /** The highest number that may be acknowledged. */
    this.accepted = 0;
    /** @type {number | null} */
    this.lane = null;
    this.signalsIn = new IncomingSignals();
    /** The message that is coming in pieces. They are acknowledged, so it outlasts a connection. */
    this.message = new Reassembly();
    /** That message was dropped while it was gone, which is a gap if it returns. */
    this.isMessageLost = false;
    /** The batches that are coming in slices on its lane. */
    this.slices = {reliable: new Reassembly(), unreliable: new Reassembly()};
  }

  /** A signal to one that has left still takes a number, so that it sees a gap if it returns. */
  get alone() {
    return this.ref < 0 ? [] : [this.ref];
  }

  /** @param {string} topic */
  isReachedBy(topic) {
    return Array.isArray(this.reach) ? this.reach.includes(topic) : this.reach;
  }

  /** @param {{topic: string, audience: Audience}} batch */
  isAddressed({topic, audience}) {
    return this.isReachedBy(topic) && (!audience || audience.includes(this.ref));
  }
}
