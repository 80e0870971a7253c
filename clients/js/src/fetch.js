import {violation} from "./error.js";
import {Queue} from "./queue.js";
import {StoreTask} from "./store-task.js";

/** The bytes of one shared file, from whichever box the life is at. */
export class Fetch extends StoreTask {
  /**
   * @param {import("./store-client.js").StoreClient} store
   * @param {import("./fields.js").EntryID} entry @param {number} size
   */
  constructor(store, entry, size) {
    super(store);
    this.mayRest = true;
    this.entry = entry;
    this.size = size;
    /** @type {Queue<Uint8Array>} */
    this.chunks = new Queue();
    this.received = 0;
    this.consumed = 0;
  }

  /** The next bytes, or null at the end. */
  async read() {
    while (this.chunks.length === 0 && !this.isOver) await this.change.wait();
    if (this.failure) throw this.failure;
    if (this.chunks.length === 0) return null;
    const chunk = this.chunks.shift();
    this.consumed += chunk.length;
    this.makeRoom(chunk.length);
    return chunk;
  }

  /** @param {number} id */
  request(id) {
    super.request(id);
    const buffered = this.received - this.consumed;
    this.send("fetch", {entry: this.entry, offset: this.received});
    this.send("more", {bytes: Math.max(0, this.window - buffered)});
  }

  /** @param {import("./frames.js").Frame} answer */
  handle(answer) {
    if (answer.type !== "data") return super.handle(answer);
    const {part} = answer;
    if (part.length > this.size - this.received) throw violation("a file is longer than its size");
    this.chunks.push(part);
    this.received += part.length;
    if (this.received < this.size) return;
    this.forgetRequest();
    this.end(null);
  }
}
