import {invalid, violation} from "./error.js";

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", {fatal: true, ignoreBOM: true});

export const EMPTY = new Uint8Array(0);

/** @param {string} text */
export const utf8 = (text) => encoder.encode(text);

/**
 * As many whole characters as fit in that many bytes.
 * @param {string} text @param {number} size
 */
export const clip = (text, size) =>
  text.slice(0, encoder.encodeInto(text, new Uint8Array(size)).read);

/** @param {Uint8Array} bytes @returns {string | null} Null unless they are UTF-8. */
export function textOf(bytes) {
  try {
    return decoder.decode(bytes);
  } catch (error) {
    return null;
  }
}

/** @param {Uint8Array} bytes */
export const hex = (bytes) => Array.from(bytes, (b) => b.toString(16).padStart(2, "0")).join("");

/** @param {string} digits */
export const unhex = (digits) => Uint8Array.from(digits.match(/../g) || [], (d) => parseInt(d, 16));

/** @param {import("../index").Data} data */
export function bytesOf(data) {
  if (typeof data === "string") return utf8(data);
  if (ArrayBuffer.isView(data)) {
    return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  }
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw invalid("data must be a string, an ArrayBuffer or a view of one");
}

export class Writer {
  constructor() {
    this.buffer = new Uint8Array(64);
    this.length = 0;
  }

  get written() {
    return this.buffer.subarray(0, this.length);
  }

  /** @param {number} count */
  reserve(count) {
    if (this.length + count <= this.buffer.length) return;
    const larger = new Uint8Array(Math.max(this.length + count, 2 * this.length));
    larger.set(this.written);
    this.buffer = larger;
  }

  /** @param {number} value */
  byte(value) {
    this.reserve(1);
    this.buffer[this.length++] = value;
    return this;
  }

  /** @param {Uint8Array} bytes */
  raw(bytes) {
    this.reserve(bytes.length);
    this.buffer.set(bytes, this.length);
    this.length += bytes.length;
    return this;
  }

  /** @param {number} value Up to 2^53 - 1, which is past what the bit operators take. */
  uint(value) {
    for (; value >= 128; value = Math.floor(value / 128)) this.byte(128 + (value % 128));
    return this.byte(value);
  }

  /** @param {Uint8Array} bytes */
  bytes(bytes) {
    return this.uint(bytes.length).raw(bytes);
  }

  /** @param {string} text */
  text(text) {
    return this.bytes(utf8(text));
  }
}

/** Every method throws a violation if the input is malformed. */
export class Reader {
  /** @param {Uint8Array} input */
  constructor(input) {
    this.input = input;
    this.offset = 0;
  }

  get remaining() {
    return this.input.length - this.offset;
  }

  byte() {
    if (this.remaining < 1) throw violation("a frame is cut short");
    return this.input[this.offset++];
  }

  /** @param {number} count */
  raw(count) {
    if (count > this.remaining) throw violation("a frame is cut short");
    return this.input.subarray(this.offset, (this.offset += count));
  }

  uint() {
    for (let value = 0, scale = 1; scale < 2 ** 56; scale *= 128) {
      const byte = this.byte();
      value += (byte & 127) * scale;
      if (byte < 128 && Number.isSafeInteger(value)) return value;
    }
    throw violation("a number is too large");
  }

  bytes() {
    return this.raw(this.uint());
  }

  text() {
    const text = textOf(this.bytes());
    if (text === null) throw violation("a text is not UTF-8");
    return text;
  }
}
