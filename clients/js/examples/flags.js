import {parseArgs} from "node:util";
import {invalid} from "./errors.js";

export const USAGE = `usage: peer.js SERVICE[/SESSION[/MESH]] --relay URL... [--name NAME]
  [--info KEY=VALUE]... [--key-file FILE] [--topic TOPIC] [--wait-for COUNT] [--stay]
  [--private [--accept]] [--receive-dir DIR] [--history [--last COUNT] [--cursor FILE]]`;
const LARGEST_LAST = 100000;

export function parseFlags() {
  const [text, flag] = [{type: "string", multiple: true}, {type: "boolean"}];
  const {values, positionals} = parseArgs({allowPositionals: true, options: {
    relay: text, info: text, name: text, "key-file": text, "receive-dir": text, topic: text,
    "wait-for": text, json: flag, private: flag, accept: flag, stay: flag, help: flag,
    history: flag, last: text, cursor: text,
  }});
  if (values.help) return values;
  const {relay: relays, info, ...flags} = values;
  for (const [name, value] of Object.entries(flags)) {
    if (!Array.isArray(value)) continue;
    if (value.length > 1) throw invalid(`--${name} is given twice`);
    flags[name] = value[0];
  }
  if (positionals.length !== 1 || !relays) throw invalid("one path and a --relay are needed");
  if (flags.private ? positionals[0].includes("/") : flags.accept) {
    throw invalid("--private takes a service with no session, and --accept needs --private");
  }
  if (!/^\d+$/.test(flags["wait-for"] || "0")) throw invalid("--wait-for needs a number of peers");
  if (flags.history ? flags.private : "last" in flags || "cursor" in flags) {
    throw invalid("--last and --cursor need --history, and a private session has none");
  }
  if ("last" in flags) {
    flags.last = /^\d+$/.test(flags.last) ? Number(flags.last) : Infinity;
    if (flags.last > LARGEST_LAST) {
      throw invalid(`--last needs a number of messages, up to ${LARGEST_LAST}`);
    }
  }
  const pairs = (info || []).map((pair) => pair.split(/=(.*)/s, 2));
  if (pairs.some((pair) => pair.length < 2) || new Map(pairs).size < pairs.length) {
    throw invalid("--info takes KEY=VALUE, once for each key");
  }
  const [path] = positionals;
  return {topic: "chat", ...flags, relays, path, info: info && Object.fromEntries(pairs)};
}
