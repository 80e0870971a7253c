import {KEEPING, hasFeature} from "./features.js";
import {SIGNALS} from "./frames.js";
import {FOR_SESSION, isKeyed} from "./notes.js";
import {countsAsMessage} from "./rate-limiter.js";
import {unpack} from "./unpack.js";

/** @typedef {import("./send-window.js").Batch} Batch */

/** Writes one life's batches to the relay, as there is room for them. */
export class BatchWriter {
  /**
   * @param {number} slot
   * @param {import("./uplink.js").Uplink} uplink
   * @param {import("./send-window.js").SendWindow} window
   * @param {import("./fresh-queue.js").FreshQueue} unreliable
   * @param {(count: number) => void} onUnsupported For writes to keys that the relay cannot keep.
   */
  constructor(slot, uplink, window, unreliable, onUnsupported) {
    this.slot = slot;
    this.uplink = uplink;
    this.window = window;
    this.unreliable = unreliable;
    this.onUnsupported = onUnsupported;
    this.wasLastReliable = false;
    /** Whether the present relay has seated this life. */
    this.isLive = false;
    /** The batches that it has from the last connection. */
    this.held = {first: 0, last: 0};
    /** The newest batch that a flush waits for, and the newest for which the relay was told so. */
    this.flushWanted = 0;
    this.flushWritten = 0;
    /** The newest write to a key that was reported because the relay keeps nothing. */
    this.lastRefused = 0;
  }

  /** @param {{first: number, last: number}} held */
  resume(held) {
    this.isLive = true;
    this.held = held;
    this.window.rewind();
    this.flushWritten = 0;
  }

  suspend() {
    this.isLive = false;
    this.unreliable.shedAll();
  }

  /** @param {Batch} batch */
  sendUnreliably(batch) {
    const {unreliable, uplink} = this;
    const {length} = batch.writer;
    const isAlone = unreliable.isEmpty && !this.window.hasUnwritten;
    if (isAlone && uplink.hasRoom && uplink.cut(length) === length) return this.write(0, batch);
    unreliable.push(batch);
    uplink.wantTurn();
  }

  /** Returns the number that must be confirmed for everything so far to have arrived. */
  flush() {
    return (this.flushWanted = this.window.seal());
  }

  /**
   * Batches go out only as the connection drains, so acknowledgements never queue behind a window.
   * Reliable and unreliable ones take turns.
   */
  writeNext() {
    this.unreliable.shedLate();
    if (!this.isLive || !this.uplink.hasRoom) return false;
    if (this.wasLastReliable && this.writeUnreliable()) this.wasLastReliable = false;
    else if (this.writeReliable()) this.wasLastReliable = true;
    else return this.writeUnreliable();
    return true;
  }

  /** For a life that is leaving, and so cannot wait for echoes. Past a rate, `leave` would wait too. */
  writeRest() {
    this.unreliable.shedLate();
    while (this.isLive && this.uplink.hasBufferRoom && this.uplink.isWithinRates) {
      if (!this.writeReliable() && !this.writeUnreliable()) break;
    }
    this.unreliable.shedAll();
  }

  /** Writes about a slice's worth, and returns whether it wrote any. */
  writeUnreliable() {
    const {unreliable, uplink, slot} = this;
    let written = 0;
    while (written < uplink.flow.slice && !unreliable.isEmpty && uplink.isWithinRates) {
      const {first: batch, offset} = unreliable;
      const total = batch.writer.length;
      const part = batch.writer.written.subarray(offset, offset + uplink.cut(total - offset));
      const piece = {offset, total, part};
      if (part.length === total) {
        this.write(0, batch);
      } else {
        uplink.send({type: "slice", slot, audience: batch.audience, piece});
        uplink.charge(offset + part.length === total ? batch.count : 0, part.length);
      }
      unreliable.advance(part.length);
      written += part.length;
    }
    return written > 0;
  }

  writeReliable() {
    const {window} = this;
    const batch = window.nextToWrite();
    if (batch) {
      this.writeNote(window.written, batch);
      this.write(window.written, batch);
      return true;
    }
    const isFlushDue = this.flushWanted > Math.max(this.flushWritten, window.confirmed);
    if (!isFlushDue || window.written < this.flushWanted) return false;
    this.flushWritten = this.flushWanted;
    this.uplink.send({type: "flush", slot: this.slot});
    return true;
  }

  /** @param {number} number @param {Batch} batch */
  writeNote(number, {note, audience, count}) {
    // A box needs no note to know that a batch for everyone is for the whole session.
    if (!note || (note === FOR_SESSION && !audience)) return;
    if (hasFeature(this.uplink.relayFeatures, KEEPING)) {
      this.uplink.send({type: "note", slot: this.slot, note});
    } else if (isKeyed(note) && count > 0 && number > this.lastRefused) {
      this.lastRefused = number;
      this.onUnsupported(count);
    }
  }

  /** @param {number} number @param {Batch} batch */
  write(number, {kind, audience, writer, count}) {
    const {slot, held} = this;
    // The relay may not know of a release, so a placeholder is always written out.
    const isHeld = number > 0 && number >= held.first && number <= held.last;
    this.uplink.send(isHeld && (audience === null || audience.length > 0)
      ? {type: "reuse", slot, number}
      : {type: "send", slot, number, audience, batch: writer.written});
    this.uplink.charge(kind === SIGNALS ? this.countSignals(writer) : count, writer.length);
  }

  /**
   * Those that count as messages. They are counted afresh, since a batch may be older than the rate.
   * @param {Batch["writer"]} writer
   */
  countSignals(writer) {
    if (!this.uplink.rateLimiter.rates.messagesPerSecond) return 0;
    return [...unpack(writer.written).messages].filter(countsAsMessage).length;
  }
}
