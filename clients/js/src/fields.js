// The protocol's field types. A life or a u64 is held as hexadecimal text, to serve as a map's key.

import {hex, unhex} from "./bytes.js";
import {violation} from "./error.js";

/**
 * @typedef {import("./bytes.js").Reader} Reader
 * @typedef {import("./bytes.js").Writer} Writer
 * @typedef {{read(from: Reader): any, write(to: Writer, value: any): unknown}} Field
 * @typedef {{source: number, version: number, pairs: [string, string][]}} VersionedInfo
 * @typedef {number[] | null} Audience Null is everyone.
 * @typedef {boolean | string[]} Reach Nothing, everything, or those topics.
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
export function list(item) {
  return {
    read(from) {
      const count = from.uint();
      if (count > from.remaining) throw violation("a list is cut short");
      return Array.from({length: count}, () => item.read(from));
    },
    write(to, values) {
      to.uint(values.length);
      for (const value of values) item.write(to, value);
    },
  };
}

/** @param {Record<string, Field>} fields In their order on the wire. @returns {Field} */
export function record(fields) {
  const entries = Object.entries(fields);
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

/** @type {Field} */
const pair = {
  read: (from) => [from.text(), from.text()],
  write: (to, [key, value]) => to.text(key).text(value),
};
const refs = list(uint);
const topics = list(text);

export const info = record({source: uint, version: uint, pairs: list(pair)});

/** @type {Field} */
export const audience = {
  read: (from) => (from.uint() === 0 ? null : refs.read(from)),
  write: (to, value) => (value ? refs.write(to.uint(1), value) : to.uint(0)),
};

/** @type {Field} */
export const reach = {
  read(from) {
    const form = from.uint();
    return form === 2 ? topics.read(from) : form === 1;
  },
  write: (to, value) => (Array.isArray(value) ? topics.write(to.uint(2), value) : to.uint(+value)),
};
