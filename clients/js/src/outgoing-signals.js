import {signals} from "./frames.js";
import {Queue} from "./queue.js";

/**
 * The signals for one recipient. Giving up on it drops its messages, but its signals are held here
 * and sent again once it moves, so that its streams and files only pause.
 */
export class OutgoingSignals {
  constructor() {
    /** How many have gone into the window or been lost: the position of the first that is held. */
    this.position = 0;
    /** The position after the last that was lost. None before it may be sent again. */
    this.lossEnd = 0;
    /** @type {Queue<Uint8Array>} */
    this.held = new Queue();
    /** It has a new floor, and must be told the position before any other signal. */
    this.needsPosition = false;
  }

  /** Whether a new signal has to wait behind others. */
  get isPending() {
    return this.needsPosition || this.held.length > 0;
  }

  /**
   * Hands over what is pending, for as long as it is taken. Returns whether any was.
   * @param {(signal: Uint8Array) => boolean} take
   */
  drain(take) {
    const {held, position, needsPosition} = this;
    if (needsPosition && !take(signals.encode({type: "resume", position}))) return false;
    this.needsPosition = false;
    for (; held.length > 0 && take(held.at(0)); this.position++) held.shift();
    return needsPosition || this.position > position;
  }

  /**
   * Takes back the latest that went into the window, which it may not have had.
   * @param {Uint8Array[]} latest
   */
  takeBack(latest) {
    const taken = latest.slice(Math.max(0, latest.length - (this.position - this.lossEnd)));
    const all = [...taken, ...this.held];
    this.position -= taken.length;
    this.held = new Queue();
    for (const signal of all) this.held.push(signal);
  }

  /** The recipient will find that those held are missing. */
  lose() {
    if (this.held.length === 0) return;
    this.position += this.held.length;
    this.lossEnd = this.position;
    this.held = new Queue();
    this.needsPosition = true;
  }

  floorChanged() {
    this.needsPosition = this.position > 0 || this.held.length > 0;
  }
}
