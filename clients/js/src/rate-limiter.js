/** How much of a rate that went unused may be spent at once. The relay allows twice that. */
const BURST = 1000;

/** @param {number} due @param {number} seconds @param {number} now */
const later = (due, seconds, now) => Math.max(due, now - BURST) + 1000 * seconds;

/**
 * Whether one of this client's own signals is an `invite` or an `open`.
 * @param {Uint8Array} signal
 */
export const countsAsMessage = (signal) => signal[0] === 1 || signal[0] === 4;

/** Keeps a connection within its role's rates, so that the relay never has to stop reading it. */
export class RateLimiter {
  constructor() {
    /** @type {{messagesPerSecond: number | null, bytesPerSecond: number | null}} */
    this.rates = {messagesPerSecond: null, bytesPerSecond: null};
    /** When the messages, and the bytes, written so far have been paid for. */
    this.messagesDue = -Infinity;
    this.bytesDue = -Infinity;
  }

  get isLimited() {
    return this.rates.messagesPerSecond !== null || this.rates.bytesPerSecond !== null;
  }

  /** When the next batch, slice or chunk may be written. */
  get due() {
    return Math.max(this.messagesDue, this.bytesDue);
  }

  /** A batch cannot be split later, so a large one would come as a burst and a long silence. */
  get messagesPerBatch() {
    return Math.max(1, Math.floor((this.rates.messagesPerSecond || Infinity) / 5));
  }

  /** @param {RateLimiter["rates"]} rates */
  setRates(rates) {
    this.rates = rates;
    if (!rates.messagesPerSecond) this.messagesDue = -Infinity;
    if (!rates.bytesPerSecond) this.bytesDue = -Infinity;
  }

  /** @param {number} messages @param {number} bytes @param {number} now */
  count(messages, bytes, now) {
    const {messagesPerSecond, bytesPerSecond} = this.rates;
    if (messagesPerSecond) this.messagesDue = later(this.messagesDue, messages / messagesPerSecond, now);
    if (bytesPerSecond) this.bytesDue = later(this.bytesDue, bytes / bytesPerSecond, now);
  }

  /** The rates stay, for the batches that are made before the next relay has stated its own. */
  disconnected() {
    this.messagesDue = this.bytesDue = -Infinity;
  }
}
