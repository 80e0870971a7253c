import {Condition} from "./condition.js";
import {EightwayError} from "./error.js";
import {STORE_WINDOW} from "./limits.js";

/** @typedef {import("./frames.js").Frame} Frame */

/** A read, a fetch or a share. It outlasts the request that stands for it on one connection. */
export class StoreTask {
  /** @param {import("./store-client.js").StoreClient} store */
  constructor({slot, uplink}) {
    this.slot = slot;
    this.uplink = uplink;
    /** How much the box may send ahead of the app, or be sent ahead of its disk. */
    this.window = Math.min(STORE_WINDOW, uplink.flow.acknowledgedAhead);
    /** @type {number | null} That of its request on the present connection. */
    this.id = null;
    this.isOver = false;
    /** Whether it outlasts a relay that does not keep. */
    this.mayRest = false;
    /** Whether it waits for a sign that the relay may keep again. */
    this.isResting = false;
    /** @type {EightwayError | null} */
    this.failure = null;
    this.change = new Condition();
    /** What the app has taken since the box was last given room for more. */
    this.taken = 0;
  }

  /** @param {number} id */
  request(id) {
    this.id = id;
    this.taken = 0;
  }

  /** The box has forgotten it, or is about to. */
  forgetRequest() {
    this.id = null;
    this.change.wakeWaiters();
  }

  /**
   * Throws if the box has broken the protocol.
   * @param {Frame} answer
   */
  handle({type, reason, message}) {
    if (type !== "finished") return;
    this.forgetRequest();
    if (reason === "not_kept") this.refuse(new EightwayError(reason, message));
    else this.end(reason === "" ? null : new EightwayError(reason, message));
  }

  /**
   * The present relay does not keep, though a later one may.
   * @param {EightwayError} failure
   */
  refuse(failure) {
    if (this.mayRest) this.isResting = true;
    else this.end(failure);
  }

  /** @param {string} type @param {object} fields */
  send(type, fields = {}) {
    if (this.id !== null) this.uplink.send({type, id: this.id, slot: this.slot, ...fields});
  }

  /** @param {number} count The app has taken so many bytes of what has come. */
  makeRoom(count) {
    this.taken += count;
    if (this.taken < this.window / 4) return;
    this.send("more", {bytes: this.taken});
    this.taken = 0;
  }

  /** Unless it is over, it is asked for again, on this connection or the next. */
  stop() {
    this.send("stop");
    this.forgetRequest();
    this.uplink.wantTurn();
  }

  /** @param {EightwayError | null} failure */
  end(failure) {
    if (this.isOver) return;
    this.isOver = true;
    this.failure = failure;
    this.stop();
  }
}
