import {HIGHEST_VERSION} from "./limits.js";

/** Gives each write to a key a version above all that were seen. The date plays no part. */
export class VersionClock {
  /** @param {() => number} now */
  constructor(now) {
    this.now = now;
    /** The boxes' clock, less this client's own. */
    this.base = -Infinity;
    this.last = 0;
  }

  /** @param {number} version That of a write which the app is shown. */
  saw(version) {
    this.last = Math.max(this.last, Math.min(version, HIGHEST_VERSION));
  }

  /** @param {number} reading A box's, which has just come. */
  set(reading) {
    this.saw(reading);
    this.base = Math.min(reading, HIGHEST_VERSION) - this.now();
  }

  next() {
    return (this.last = Math.max(this.last + 1, Math.floor(this.base + this.now())));
  }
}
