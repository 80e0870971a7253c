import {Writer} from "./bytes.js";

/** Puts pieces together. It grows with what has come, not with what was announced. */
export class Reassembly {
  constructor() {
    /** @type {Writer | null} */
    this.gathered = null;
    this.total = 0;
  }

  get isEmpty() {
    return this.gathered === null;
  }

  /**
   * Returns the whole once it has it. A first piece starts over, and any other that does not follow
   * on ends what had been gathered.
   * @param {import("./fields.js").Piece} piece
   */
  add({offset, total, part}) {
    const gathered = offset === 0 ? new Writer() : this.gathered;
    this.clear();
    if (!gathered) return null;
    if (offset > 0 && (offset !== gathered.length || total !== this.total)) return null;
    const end = offset + part.length;
    // Growing in few steps spares copies of a large whole.
    if (end > gathered.buffer.length) gathered.reserve(Math.min(total, 8 * end) - offset);
    if (gathered.raw(part).length === total) return gathered.written;
    this.gathered = gathered;
    this.total = total;
    return null;
  }

  clear() {
    this.gathered = null;
  }
}
