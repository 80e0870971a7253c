// WebCrypto hashes only what is in memory all at once, and a file need not be.

/** @type {number[]} */
const PRIMES = [];
for (let n = 2; PRIMES.length < 64; n++) if (PRIMES.every((prime) => n % prime)) PRIMES.push(n);

// FIPS 180-4 defines the constants as the first 32 bits of these roots' fractions.
const START = Int32Array.from(PRIMES.slice(0, 8), (prime) => (Math.sqrt(prime) % 1) * 2 ** 32);
const ROUNDS = Int32Array.from(PRIMES, (prime) => (Math.cbrt(prime) % 1) * 2 ** 32);
const words = new Int32Array(64);

/** @param {number} word @param {number} count */
const turn = (word, count) => (word >>> count) | (word << (32 - count));

/** @param {Int32Array} state @param {Uint8Array} bytes @param {number} at */
function compress(state, bytes, at) {
  for (let i = 0; i < 16; i++, at += 4) {
    words[i] = (bytes[at] << 24) | (bytes[at + 1] << 16) | (bytes[at + 2] << 8) | bytes[at + 3];
  }
  for (let i = 16; i < 64; i++) {
    const x = words[i - 15], y = words[i - 2];
    words[i] = words[i - 16] + (turn(x, 7) ^ turn(x, 18) ^ (x >>> 3)) +
      words[i - 7] + (turn(y, 17) ^ turn(y, 19) ^ (y >>> 10));
  }
  let a = state[0], b = state[1], c = state[2], d = state[3];
  let e = state[4], f = state[5], g = state[6], h = state[7];
  for (let i = 0; i < 64; i++) {
    const choice = (turn(e, 6) ^ turn(e, 11) ^ turn(e, 25)) + ((e & f) ^ (~e & g));
    const majority = (turn(a, 2) ^ turn(a, 13) ^ turn(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    const sum = (h + choice + ROUNDS[i] + words[i]) | 0;
    h = g; g = f; f = e; e = (d + sum) | 0;
    d = c; c = b; b = a; a = (sum + majority) | 0;
  }
  state[0] += a; state[1] += b; state[2] += c; state[3] += d;
  state[4] += e; state[5] += f; state[6] += g; state[7] += h;
}

export class SHA256 {
  constructor() {
    this.state = START.slice();
    this.block = new Uint8Array(64);
    this.length = 0;
  }

  /** @param {Uint8Array} bytes */
  update(bytes) {
    const held = this.length % 64;
    let at = Math.min(bytes.length, 64 - held);
    this.length += bytes.length;
    this.block.set(bytes.subarray(0, at), held);
    if (held + at < 64) return this;
    compress(this.state, this.block, 0);
    for (; at + 64 <= bytes.length; at += 64) compress(this.state, bytes, at);
    this.block.set(bytes.subarray(at));
    return this;
  }

  finish() {
    const padding = new DataView(new ArrayBuffer(72 - ((this.length + 8) % 64)));
    padding.setUint8(0, 128);
    padding.setUint32(padding.byteLength - 8, this.length / 2 ** 29);
    padding.setUint32(padding.byteLength - 4, this.length * 8);
    this.update(new Uint8Array(padding.buffer));
    const digest = new DataView(new ArrayBuffer(32));
    this.state.forEach((word, index) => digest.setInt32(4 * index, word));
    return new Uint8Array(digest.buffer);
  }
}

/** @param {Uint8Array} bytes */
export const sha256 = (bytes) => new SHA256().update(bytes).finish();
