import {EMPTY} from "./bytes.js";
import {violation} from "./error.js";
import {StoreTask} from "./store-task.js";

/** One file on its way to the life's box. The box says where to go on, and the app supplies the bytes. */
export class Share extends StoreTask {
  /**
   * @param {import("./store-client.js").StoreClient} store
   * @param {import("./fields.js").FileOffer} file @param {string} life Random.
   */
  constructor(store, file, life) {
    super(store);
    this.file = file;
    this.life = life;
    /** How much the box has. */
    this.stored = 0;
    /** @type {number | null} Where `pending` starts. Null until the present box has said. */
    this.position = null;
    this.pending = EMPTY;
  }

  /** The part of the file that it has room for now, if any. */
  get wanted() {
    const {position: start, window} = this;
    if (start === null || this.pending.length > 0) return null;
    const end = Math.min(this.file.size, this.stored + window, start + Math.ceil(window / 2));
    return start < end ? {start, end} : null;
  }

  /**
   * The bytes are ignored if the box has changed since they were wanted.
   * @param {Uint8Array} bytes @param {number} offset
   */
  supply(bytes, offset) {
    const {wanted} = this;
    if (!wanted || wanted.start !== offset) return;
    this.pending = bytes.subarray(0, wanted.end - offset);
    this.uplink.wantTurn();
  }

  writeChunk() {
    const {uplink, pending} = this;
    if (this.position === null || pending.length === 0) return false;
    const count = Math.min(uplink.cut(pending.length), uplink.flow.batch);
    this.send("chunk", {part: pending.subarray(0, count)});
    uplink.charge(0, count);
    this.position += count;
    this.pending = pending.subarray(count);
    if (this.pending.length === 0) this.change.wakeWaiters();
    return true;
  }

  /** @param {number} id */
  request(id) {
    super.request(id);
    this.uplink.openShares++;
    this.send("share", {life: this.life, file: this.file});
  }

  forgetRequest() {
    if (this.id !== null) this.uplink.openShares--;
    this.position = null;
    this.pending = EMPTY;
    super.forgetRequest();
  }

  /** @param {import("./frames.js").Frame} answer */
  handle(answer) {
    const {type, offset, reason} = answer;
    if (type === "finished" && reason === "") this.stored = this.file.size;
    if (type !== "stored") return super.handle(answer);
    if (offset > (this.position === null ? this.file.size : this.position)) {
      throw violation("more is stored than was sent");
    }
    this.stored = offset;
    if (this.position === null) this.position = offset;
  }
}
