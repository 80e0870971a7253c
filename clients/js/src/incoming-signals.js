/**
 * Counts one sender's signals. After a gap it sends again those that may have been lost, and the
 * count tells which of them are repeats.
 */
export class IncomingSignals {
  constructor() {
    /** That of the next to come, and that of the first that has never come. */
    this.position = 0;
    this.seen = 0;
    /** @type {number | null} */
    this.firstFloor = null;
  }

  /**
   * Returns whether the sender has forgotten this life, and so counts from nothing again.
   * @param {number} firstFloor
   */
  restartsAt(firstFloor) {
    const restarts = this.firstFloor === null ? this.seen > 0 : this.firstFloor !== firstFloor;
    this.firstFloor = firstFloor;
    if (restarts) this.position = this.seen = 0;
    return restarts;
  }

  /**
   * Returns false if some are lost for good.
   * @param {number} position
   */
  resumeAt(position) {
    const isWhole = position <= this.seen;
    this.position = position;
    this.seen = Math.max(this.seen, position);
    return isWhole;
  }

  /** Counts one, and returns whether it is new. */
  take() {
    const isNew = ++this.position > this.seen;
    if (isNew) this.seen = this.position;
    return isNew;
  }
}
