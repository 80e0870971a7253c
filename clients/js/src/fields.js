// The protocol's field types. A life or a u64 is held as hexadecimal text, to serve as a map's key.

import {Reader, Writer, hex, textOf, unhex} from "./bytes.js";
import {violation} from "./error.js";
import {BATCH, FIELD_VALUE, LOGS, RECORD_FIELDS} from "./limits.js";

/**
 * @typedef {{read(from: Reader): any, write(to: Writer, value: any): unknown}} Field
 * @typedef {Record<string, Field>} Layout Fields by name, in their order on the wire.
 * @typedef {{source: number, version: number, pairs: [string, string][]}} VersionedInfo
 * @typedef {number[] | null} Audience Null is everyone.
 * @typedef {boolean | string[]} Reach Nothing, everything, or those topics.
 * @typedef {{offset: number, total: number, part: Uint8Array}} Piece
 *   Part of a message from end to end, or of a batch over one hop.
 * @typedef {{log: number, stamp: number}} EntryID Where a record was first stored.
 * @typedef {{log: number, messages: number, keys: number}} Position
 *   The stamps up to which a log has been read. Keys are counted apart, since they may be read again.
 * @typedef {{life: string, first: number, last: number, count: number}} Run
 *   All that a sender had kept from batch `first` up to batch `last`, and `count` messages of that.
 * @typedef {{size: number, digest: Uint8Array, name: string}} FileOffer
 */

/** @type {Field} */
export const uint = {read: (from) => from.uint(), write: (to, value) => to.uint(value)};
/** @type {Field} */
export const bool = {read: (from) => from.uint() > 0, write: (to, value) => to.uint(value ? 1 : 0)};
/** @type {Field} */
export const bytes = {read: (from) => from.bytes(), write: (to, value) => to.bytes(value)};
/** @type {Field} */
export const text = {read: (from) => from.text(), write: (to, value) => to.text(value)};
/** @type {Field} */
export const rest = {read: (from) => from.raw(from.remaining), write: (to, value) => to.raw(value)};
export const u64 = fixed(8);
export const life = fixed(24);

/** @param {number} size @returns {Field} */
function fixed(size) {
  return {read: (from) => hex(from.raw(size)), write: (to, value) => to.raw(unhex(value))};
}

/** @param {Field} item @returns {Field} */
export function list(item, most = Infinity) {
  return {
    read(from) {
      const count = from.uint();
      if (count > from.remaining) throw violation("a list is cut short");
      if (count > most) throw violation(`a list has ${count} items`);
      return Array.from({length: count}, () => item.read(from));
    },
    write(to, values) {
      to.uint(values.length);
      for (const value of values) item.write(to, value);
    },
  };
}

/** @param {Layout} layout @returns {Field} */
export function record(layout) {
  const entries = Object.entries(layout);
  return {
    read(from) {
      /** @type {Record<string, unknown>} */
      const value = {};
      for (const [name, field] of entries) value[name] = field.read(from);
      return value;
    },
    write(to, value) {
      for (const [name, field] of entries) field.write(to, value[name]);
    },
  };
}

/**
 * A record with later fields, which are either all there or all left out.
 * @param {Layout} first @param {Layout} later @returns {Field}
 */
export function extended(first, later) {
  const [head, tail] = [record(first), record(later)];
  const [marker] = Object.keys(later);
  return {
    read: (from) => Object.assign(head.read(from), from.remaining > 0 ? tail.read(from) : {}),
    write(to, value) {
      head.write(to, value);
      if (marker in value) tail.write(to, value);
    },
  };
}

/** @type {Field} */
const pair = {
  read: (from) => [from.text(), from.text()],
  write: (to, [key, value]) => to.text(key).text(value),
};
const refs = list(uint);
const topics = list(text);

export const info = record({source: uint, version: uint, pairs: list(pair)});

export const note = record({kind: uint, key: text, version: uint});
export const entry = record({log: uint, stamp: uint});
export const positions = list(record({log: uint, messages: uint, keys: uint}), LOGS);
export const run = record({life, first: uint, last: uint, count: uint});
export const file = record({size: uint, digest: bytes, name: text});

const ROLE_TAG = 1;
const PASS_TAG = 2;
const GENERATION_TAG = 64;
const generation = record({lineage: u64, number: uint});

/**
 * It comes from a peer, unread by the relay, so a malformed one counts as absent.
 * @param {Uint8Array} value
 */
function parseGeneration(value) {
  try {
    return generation.read(new Reader(value));
  } catch (error) {
    return null;
  }
}

/** @type {Field} The tagged fields of a join or a record, as `{role, verified, generation}`. */
export const fields = {
  read(from) {
    /** @type {{role: string | null, verified: boolean, generation: unknown}} */
    const known = {role: null, verified: false, generation: null};
    const count = from.uint();
    if (count > RECORD_FIELDS) throw violation(`a record has ${count} fields`);
    for (let index = 0, last = -1; index < count; index++) {
      const [tag, value] = [from.uint(), from.bytes()];
      if (tag <= last) throw violation("a record's fields are out of order");
      if (value.length > FIELD_VALUE) throw violation(`a field is ${value.length} bytes`);
      if (tag === ROLE_TAG) known.role = textOf(value) || null;
      if (tag === PASS_TAG) known.verified = value.length >= 8;
      if (tag === GENERATION_TAG) known.generation = parseGeneration(value);
      last = tag;
    }
    return known;
  },
  write(to, known) {
    if (!known.generation) return to.uint(0);
    const value = new Writer();
    generation.write(value, known.generation);
    return to.uint(1).uint(GENERATION_TAG).bytes(value.written);
  },
};

/** @type {Field} */
export const audience = {
  read: (from) => (from.uint() === 0 ? null : refs.read(from)),
  write: (to, value) => (value ? refs.write(to.uint(1), value) : to.uint(0)),
};

/** @type {Field} */
export const piece = {
  read(from) {
    const [offset, total, part] = [from.uint(), from.uint(), from.bytes()];
    if (total > BATCH) throw violation(`a piece claims a whole of ${total} bytes`);
    if (part.length === 0 || offset + part.length > total) {
      throw violation("a piece lies outside its whole");
    }
    return {offset, total, part};
  },
  write: (to, {offset, total, part}) => to.uint(offset).uint(total).bytes(part),
};

/** @type {Field} */
export const reach = {
  read(from) {
    const form = from.uint();
    return form === 2 ? topics.read(from) : form === 1;
  },
  write: (to, value) => (Array.isArray(value) ? topics.write(to.uint(2), value) : to.uint(+value)),
};
