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
    if (!gathered || offset !== gathered.length || (offset > 0 && total !== this.total)) return null;
    if (gathered.raw(part).length === total) return gathered.written;
    this.gathered = gathered;
    this.total = total;
    return null;
  }

  clear() {
    this.gathered = null;
  }
}
