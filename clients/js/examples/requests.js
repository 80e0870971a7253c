// The JSON lines of the input.

import {EightwayError} from "../src/index.js";
import {invalid} from "./errors.js";

const FIELDS = {
  text: "string", base64: "string", topic: "string", to: null, reliable: "boolean", info: "object",
  file: "string", name: "string", invite: "string", context: "string", accept: "number",
  decline: "number", key: "string", remove: "boolean", share: "string", kick: "string",
  ban: "string", unban: "string", mute: "string", unmute: "string", move: "string", mesh: "string",
  forget: "string", sanctions: "boolean",
};
/** Each is the name of a field that holds the target, and of the session's call. */
export const MODERATION = ["kick", "ban", "unban", "mute", "unmute", "move", "forget"];
const ACTIONS = [
  "text", "base64", "info", "file", "share", "key", "invite", "accept", "decline", ...MODERATION,
  "sanctions",
];
/** Room for a message of the greatest size with every byte escaped. */
const LINE_LIMIT = 6 * (4 << 20) + 65536;

/** @param {Record<string, any>} request */
function checkKeeping(request) {
  const {to = "session", reliable = true, remove = false} = request;
  const hasData = "text" in request || "base64" in request;
  if ("remove" in request && !("key" in request)) throw invalid('"remove" goes only with "key"');
  if ("key" in request && remove === hasData) {
    throw invalid('"key" needs either "text" or "remove": true');
  }
  if (("key" in request || "share" in request) && !(to === "session" && reliable)) {
    throw invalid('"key" and "share" are always reliable, and for the whole session');
  }
}

/** @param {Record<string, any>} request */
function checkModeration(request) {
  if (("move" in request) !== ("mesh" in request)) throw invalid('"move" and "mesh" go together');
  if (request.sanctions === false) throw invalid('"sanctions" must be true');
}

/**
 * Null for a blank line.
 * @param {Buffer} line
 */
export function parseRequest(line) {
  if (line.length > LINE_LIMIT) throw new EightwayError("too_large", "the line is too long");
  if (line.every((byte) => byte <= 32)) return null;
  let request;
  try {
    request = JSON.parse(new TextDecoder("utf-8", {fatal: true}).decode(line));
  } catch (error) {
    request = null;
  }
  if (!request || typeof request !== "object" || Array.isArray(request)) {
    throw invalid('this is not a JSON object, such as {"text": "hi"}');
  }
  for (const [key, value] of Object.entries(request)) {
    // Neither a misspelt "to" nor a null one may send a private message to everyone.
    if (!Object.keys(FIELDS).includes(key)) throw invalid(`${JSON.stringify(key)} is not a field`);
    if (key === "to") continue;
    if (value === null && key !== "key") delete request[key];
    else if (typeof value !== FIELDS[key]) throw invalid(`"${key}" must be a ${FIELDS[key]}`);
  }
  const {to = "session", base64} = request;
  const isID = (id) => typeof id === "string" && /^[0-9a-f]{32}$/.test(id);
  if (!(Array.isArray(to) ? to.every(isID) : ["session", "mesh"].includes(to))) {
    throw invalid('"to" must be "session", "mesh" or a list of peer IDs');
  }
  if ("invite" in request && !isID(request.invite)) throw invalid('"invite" must be a peer ID');
  checkKeeping(request);
  checkModeration(request);
  if (!ACTIONS.some((key) => key in request)) {
    throw invalid(`one of ${ACTIONS.join(", ")} is needed`);
  }
  if (base64 === undefined) return {...request, to, data: request.text};
  if ("text" in request) throw invalid('give "text" or "base64", not both');
  if (base64.length % 4 || !/^[A-Za-z0-9+/]*={0,2}$/.test(base64)) {
    throw invalid('"base64" must be a string in base 64');
  }
  return {...request, to, data: Buffer.from(base64, "base64")};
}

/**
 * A line that is too long is cut, but stays too long.
 * @param {AsyncIterable<Buffer>} input
 */
export async function* lines(input) {
  let [parts, size] = [[], 0];
  for await (let chunk of input) {
    for (let end; (end = chunk.indexOf(10)) >= 0; chunk = chunk.subarray(end + 1)) {
      yield Buffer.concat([...parts, chunk.subarray(0, end)]);
      [parts, size] = [[], 0];
    }
    if (size <= LINE_LIMIT) parts.push(chunk);
    size += chunk.length;
  }
  yield Buffer.concat(parts);
}
