import {CLIENT_SILENCE} from "./limits.js";

/** A running client reads its clock at least this often: by a timer, or when the relay pings. */
const LONGEST_STEP = 2500;

/**
 * Time that all but stands still while the program does, as in a suspended tab. So nothing times
 * out on waking, before what was sent meanwhile has had a chance to arrive.
 */
export class Clock {
  /** @param {() => void} onWake Called after a stop so long that a relay would have hung up. */
  constructor(onWake) {
    this.onWake = onWake;
    this.time = 0;
    this.monotonic = performance.now();
    this.wall = Date.now();
  }

  now() {
    const [monotonic, wall] = [performance.now(), Date.now()];
    // On some systems only the wall clock runs during sleep. A jump in it costs one reconnection.
    const gap = Math.max(monotonic - this.monotonic, wall - this.wall);
    this.time += Math.min(monotonic - this.monotonic, LONGEST_STEP);
    this.monotonic = monotonic;
    this.wall = wall;
    if (gap > CLIENT_SILENCE) this.onWake();
    return this.time;
  }
}
