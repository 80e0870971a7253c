/** Events after which a page may have a network again, or timers that run on time. */
const WAKE_EVENTS = ["online", "pageshow", "visibilitychange", "resume"];

/** Calls back soon, or after a while, or when a page wakes. */
export class Scheduler {
  /** @param {() => void} onTurn @param {() => void} onWake */
  constructor(onTurn, onWake) {
    this.onWake = onWake;
    this.isSoon = false;
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    this.timer = undefined;
    this.runTurn = () => {
      // What the turn itself asks for, it also does.
      this.isSoon = true;
      try {
        onTurn();
      } finally {
        this.isSoon = false;
      }
    };
    // A hidden tab's timers are throttled, and its messages are not. A microtask would come too
    // soon to gather a run of sends into one batch.
    const {setImmediate} = /** @type {{setImmediate?: (call: () => void) => void}} */ (globalThis);
    const channel = setImmediate ? null : new MessageChannel();
    if (channel) channel.port1.onmessage = this.runTurn;
    this.channel = channel;
    this.post = () => {
      if (channel) channel.port2.postMessage(0);
      else if (setImmediate) setImmediate(this.runTurn);
    };
    if (typeof document === "undefined") return;
    for (const type of WAKE_EVENTS) addEventListener(type, onWake, true);
  }

  soon() {
    if (!this.isSoon) this.post();
    this.isSoon = true;
  }

  /**
   * In place of any earlier such call.
   * @param {number} delay
   */
  after(delay) {
    clearTimeout(this.timer);
    this.timer = setTimeout(this.runTurn, Math.ceil(delay));
  }

  stop() {
    clearTimeout(this.timer);
    if (this.channel) this.channel.port1.close();
    if (typeof document === "undefined") return;
    for (const type of WAKE_EVENTS) removeEventListener(type, this.onWake, true);
  }
}
