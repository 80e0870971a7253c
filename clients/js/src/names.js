// Checks what the app gives, so that a mistake is an error here and not a closed connection.

import {hex, unhex, utf8} from "./bytes.js";
import {checkSize, invalid} from "./error.js";
import {KEY} from "./limits.js";
import {parsePass} from "./pass.js";

/** @typedef {{service: string, session: string, mesh: string}} JoinPath An empty mesh is any. */

export const PRIVATE = "*private";
export const ADVERTISING = "*advertising";
export const BROWSING = "*browsing";

// eslint-disable-next-line no-control-regex
const FORBIDDEN = /[/*\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/;

/** @param {string} what @param {unknown} text @param {number} least @param {number} most */
export function checkText(what, text, least, most) {
  if (typeof text !== "string") throw invalid(`${what} must be a string`);
  const size = utf8(text).length;
  if (size < least || size > most) {
    throw invalid(`${what} is ${size} bytes, but must be ${least} to ${most}`);
  }
  return text;
}

/** @param {unknown} topic */
export const checkTopic = (topic) => checkText("a topic", topic, 0, 255);

/** @param {unknown} key A key of shared state. */
export function checkKey(key) {
  if (typeof key !== "string") throw invalid("a key must be a string");
  checkSize("the key", utf8(key).length, KEY);
  return key;
}

/** @param {string} text */
export function parseService(text) {
  checkText("a service type", text, 1, 15);
  if (/^[a-z0-9]+(-[a-z0-9]+)*$/i.test(text) && /[a-z]/i.test(text)) return text.toLowerCase();
  throw invalid("a service type is letters, digits and single hyphens, such as chat-app");
}

/** @param {string} what @param {string} text */
function parseLabel(what, text) {
  if (FORBIDDEN.test(text)) throw invalid(`${what} cannot hold / or * or a control character`);
  return checkText(what, text, 1, 63);
}

/** @param {string} text */
export const parseMesh = (text) => parseLabel("a mesh name", text);

/** @param {string} text @returns {JoinPath} */
export function parsePath(text) {
  const [service, session = "lobby", mesh, ...more] = String(text).split("/");
  if (more.length > 0) throw invalid("a path is SERVICE[/SESSION[/MESH]]");
  return {
    service: parseService(service),
    session: parseLabel("a session name", session),
    mesh: mesh === undefined ? "" : parseMesh(mesh),
  };
}

/** @param {import("../index").Info} info @returns {[string, string][]} In byte order. */
export function parseInfo(info) {
  if (!info || typeof info !== "object" || Array.isArray(info)) {
    throw invalid("info must be an object whose values are strings");
  }
  let total = 0;
  const pairs = Object.entries(info);
  for (const [key, value] of pairs) {
    if (typeof value !== "string") throw invalid("info's values must be strings");
    if (!/^[^_=][^=]*$/.test(key)) {
      throw invalid("an info key cannot be empty, hold = or start with _");
    }
    const size = utf8(`${key}=${value}`).length;
    checkSize("a pair of info", size, 255);
    total += size;
  }
  checkSize("the info", total, 1024);
  return pairs.sort(([a], [b]) => (hex(utf8(a)) < hex(utf8(b)) ? -1 : 1));
}

/**
 * @param {string} text A service key or a pass. The error leaves it out, as it may be nearly a secret.
 * @returns {{key: Uint8Array, claims?: Uint8Array}}
 */
export function parseKey(text) {
  const trimmed = String(text).trim();
  if (trimmed.startsWith("ewp")) return parsePass(trimmed);
  const match = /^ewk1-([0-9a-fA-F]{64})$/.exec(trimmed);
  if (match) return {key: unhex(match[1])};
  throw invalid("a service key is ewk1- and 64 hexadecimal digits, and a pass starts with ewp1-");
}

/** @param {readonly string[]} relays */
export function parseRelays(relays) {
  const problem = invalid("relays must be a list of URLs such as wss://host:7810/ws");
  if (!Array.isArray(relays) || relays.length === 0) throw problem;
  return relays.map((relay) => {
    if (!/^wss?:\/\/[^#]+$/i.test(relay)) throw problem;
    try {
      return new URL(relay).href;
    } catch (error) {
      throw problem;
    }
  });
}

/**
 * Canonically equivalent names are one.
 * @param {string} a
 * @param {string} b
 */
export const isSameName = (a, b) => a === b || a.normalize() === b.normalize();
