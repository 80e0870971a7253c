#!/usr/bin/env node
// A peer with most flags and JSON lines of `eightway peer --json`, over WebSockets:
//
//   node --experimental-websocket peer.js chat-app --relay ws://localhost:7810/ws --name Mina
//
// For a self-signed certificate, name it in $NODE_EXTRA_CA_CERTS.

import {randomUUID, webcrypto} from "node:crypto";
import {once} from "node:events";
import fs from "node:fs";
import {createRequire} from "node:module";
import {hostname} from "node:os";
import path from "node:path";
import {parseArgs} from "node:util";
import {EightwayError, Peer} from "../src/index.js";

const USAGE = `usage: peer.js SERVICE[/SESSION[/MESH]] --relay URL... [--name NAME]
  [--info KEY=VALUE]... [--key-file FILE] [--topic TOPIC] [--wait-for COUNT] [--stay]
  [--private [--accept]] [--receive-dir DIR]`;
const FIELDS = {
  text: "string", base64: "string", topic: "string", to: null, reliable: "boolean", info: "object",
  file: "string", name: "string", invite: "string", context: "string", accept: "number",
  decline: "number",
};
const ACTIONS = ["text", "base64", "info", "file", "invite", "accept", "decline"];
/** Room for a message of the greatest size with every byte escaped. */
const LINE_LIMIT = 6 * (4 << 20) + 65536;
const WAITING_INVITATIONS = 256;

const {O_APPEND, O_CREAT, O_EXCL, O_NONBLOCK, O_RDONLY, O_WRONLY} = fs.constants;

const invalid = (message) => new EightwayError("invalid", message);
const failure = (error) => ({reason: error.reason || "file", message: error.message});

function parseFlags() {
  const [text, flag] = [{type: "string", multiple: true}, {type: "boolean"}];
  const {values, positionals} = parseArgs({allowPositionals: true, options: {
    relay: text, info: text, name: text, "key-file": text, "receive-dir": text, topic: text,
    "wait-for": text, json: flag, private: flag, accept: flag, stay: flag, help: flag,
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
  const pairs = (info || []).map((pair) => pair.split(/=(.*)/s, 2));
  if (pairs.some((pair) => pair.length < 2) || new Map(pairs).size < pairs.length) {
    throw invalid("--info takes KEY=VALUE, once for each key");
  }
  const [path] = positionals;
  return {topic: "chat", ...flags, relays, path, info: info && Object.fromEntries(pairs)};
}

/** Null for a blank line. */
function parseRequest(line) {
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
    if (value === null) delete request[key];
    else if (typeof value !== FIELDS[key]) throw invalid(`"${key}" must be a ${FIELDS[key]}`);
  }
  const {to = "session", base64} = request;
  const isID = (id) => typeof id === "string" && /^[0-9a-f]{32}$/.test(id);
  if (!(Array.isArray(to) ? to.every(isID) : ["session", "mesh"].includes(to))) {
    throw invalid('"to" must be "session", "mesh" or a list of peer IDs');
  }
  if ("invite" in request && !isID(request.invite)) throw invalid('"invite" must be a peer ID');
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

/** A line that is too long is cut, but stays too long. */
async function* lines(input) {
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

const replaced = () =>
  new EightwayError("file", "the file was moved, deleted or replaced during the transfer");
const isSameFile = (a, b) => a.dev === b.dev && a.ino === b.ino;
let lastUse = Promise.resolve();

/** Opens a file only while `work` runs, and one at a time, however many transfers there are. */
function withFile(file, flags, work) {
  const use = lastUse.then(async () => {
    // Without O_NONBLOCK, a pipe that has taken the file's place would hold up every transfer.
    const handle = await fs.promises.open(file, flags | O_NONBLOCK);
    try {
      return await work(handle, await handle.stat({bigint: true}));
    } finally {
      await handle.close();
    }
  });
  lastUse = use.then(() => {}, () => {});
  return use;
}

/** Like `withFile`, but fails unless it is still the file that `first` describes. */
function reopen(file, flags, first, work) {
  return withFile(file, flags, (handle, status) => {
    if (!isSameFile(status, first)) throw replaced();
    return work(handle, status);
  }).catch((error) => Promise.reject(error.code === "ENOENT" ? replaced() : error));
}

/** Stores a file under a safe form of its name that overwrites nothing, and returns the path. */
async function store(file, folder, signal) {
  const last = file.name.split(/[/\\]/).filter(Boolean).pop() || "";
  const safe = last.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069<>:"|?*]/gu, "_")
    .replace(/^[-. ]+/, "");
  const [, whole, ending = ""] = /^(.*?)(\.[^.]{0,11})?$/su.exec(safe);
  const letters = [...whole].slice(0, 190);
  while (Buffer.byteLength(letters.join("")) > 190) letters.pop();
  const stem = letters.join("") || "file";

  const part = path.join(folder, `.${randomUUID()}.part`);
  let draft, target;
  // A file that waits for its turn has nothing on the disk.
  function write(bytes) {
    if (draft) return reopen(part, O_WRONLY | O_APPEND, draft, (handle) => handle.writeFile(bytes));
    return withFile(part, O_WRONLY | O_CREAT | O_EXCL, (handle, status) => {
      draft = status;
      return handle.writeFile(bytes);
    });
  }
  async function close() {
    if (!draft) await write("");
    for (let number = 1; ; number++) {
      target = path.join(folder, `${stem}${number > 1 ? ` (${number})` : ""}${ending}`);
      try {
        return fs.linkSync(part, target);
      } catch (error) {
        if (error.code !== "EEXIST") throw error;
      }
    }
  }
  try {
    await file.save({write, close}, {signal});
  } finally {
    fs.rmSync(part, {force: true});
  }
  return target;
}

/** As much of a Blob as `sendFile` uses. It reads nothing until a slice is asked for. */
async function load(file) {
  if (!fs.statSync(file).isFile()) throw new Error(`${file} is not a file`);
  const absolute = path.resolve(file);
  const first = await withFile(absolute, O_RDONLY, (handle, status) => status);
  const size = Number(first.size);
  const read = (start, end) => reopen(absolute, O_RDONLY, first, async (handle, status) => {
    if (status.size !== first.size || status.mtimeNs !== first.mtimeNs) {
      throw new EightwayError("file", "the file changed while it was being sent");
    }
    const bytes = new Uint8Array(Math.min(end, size) - start);
    for (let at = 0; at < bytes.length; ) {
      const {bytesRead} = await handle.read(bytes, at, bytes.length - at, start + at);
      if (bytesRead === 0) throw new EightwayError("file", "the file shrank while it was sent");
      at += bytesRead;
    }
    return bytes.buffer;
  });
  return {size, slice: (start, end) => ({arrayBuffer: () => read(start, end)})};
}

class Conversation {
  constructor(flags) {
    this.flags = flags;
    /** Each has a controller of its own: adding a listener to a shared signal scans the others. */
    this.transfers = new Map();
    this.isStopping = false;
    this.invitations = new Map();
    this.hasInputEnded = false;
  }

  emit(event, fields = {}) {
    console.log(JSON.stringify({event, ...fields, session: this.session && this.session.name}));
  }

  complain(error, prefix = "") {
    this.emit("error", {...failure(error), message: prefix + error.message});
    process.exitCode = 1;
  }

  async run() {
    const {flags} = this;
    const options = {
      relays: flags.relays,
      key: flags["key-file"] && fs.readFileSync(flags["key-file"], "utf8"),
      // Where Debian keeps node-ws.
      WebSocket: globalThis.WebSocket || createRequire("/usr/share/nodejs/")("./ws"),
    };
    if (flags["receive-dir"]) fs.mkdirSync(flags["receive-dir"], {recursive: true});
    const {name = hostname().slice(0, 63), info} = flags;
    const peer = (this.peer = await Peer.create({name, info}));
    this.session = await (flags.private ? peer.startSession : peer.join)(flags.path, options);
    if (flags.private) {
      this.browser = await peer.browse(flags.path, options);
      this.advertiser = await peer.advertise(flags.path, options);
      Promise.all([this.showNearby(), this.showInvitations()]).catch(() => {});
    }
    for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => this.stop());
    await this.showEvents().catch((error) => this.complain(error));
    await Promise.all(this.transfers.keys());
    if (flags.private) await Promise.all([this.advertiser.stop(), this.browser.stop()]);
  }

  /** A signal allows a moment for what is under way to arrive. A second one does not. */
  stop() {
    if (this.isStopping) process.exit(1);
    if (!this.flags.stay && !this.hasInputEnded) process.exitCode = 1;
    this.isStopping = true;
    for (const controller of this.transfers.values()) controller.abort();
    this.session.leave();
    setTimeout(() => this.session.leave({flush: false}), 1000);
    setTimeout(() => process.exit(1), 3000);
  }

  async showEvents() {
    const {session} = this;
    let [isSeated, isReading] = [false, false];
    for await (const event of session.events) {
      this.show(event, isSeated);
      isSeated = isSeated || event.type === "seated";
      if (isSeated && !isReading) {
        isReading = session.roster.filter((m) => !m.isAway).length >= (this.flags["wait-for"] || 0);
        if (isReading) this.readInput();
      }
      // While this waits, events go unread, which slows the senders down.
      if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
    }
  }

  show(event, isSeated) {
    const {id, name, info, mesh, isAway: away, home} = event.member || {};
    switch (event.type) {
      case "seated":
        return this.emit(isSeated ? "moved" : "joined", {id: this.peer.id, mesh: event.mesh});
      case "joined":
      case "changed": return this.emit("peer", {id, name, info, mesh, away, home});
      case "left": return this.emit("left", {id, reason: event.reason, home});
      case "gap": return this.emit("gap", {from: id});
      case "disconnected": return this.emit("disconnected", failure(event.error));
      case "reconnected": return this.emit("reconnected");
      case "connecting": return this.emit("connecting", {id, name});
      case "notConnected": return this.emit("not_connected", {id, ...failure(event.error)});
      case "stream": return event.stream.decline();
      case "file": return this.track((signal) => this.receiveFile(event.file, signal));
      case "undelivered":
        process.exitCode = 1;
        return this.emit("undelivered", {to: id, count: event.count});
      case "message": {
        const {sender, topic, text, data} = event.message;
        const content = text === null ? {base64: Buffer.from(data).toString("base64")} : {text};
        return this.emit("message", {from: sender.id, name: sender.name, topic, ...content});
      }
    }
  }

  async showNearby() {
    for await (const {type, member: {id, name, info}} of this.browser.events) {
      if (type === "lost") this.emit("lost", {id});
      else this.emit("found", {id, name, info});
    }
  }

  async showInvitations() {
    let number = 0;
    for await (const invitation of this.advertiser.invitations) {
      const {sender: {id: from, name}, context} = invitation;
      this.invitations.set(++number, invitation);
      const oldest = number - WAITING_INVITATIONS;
      if (this.invitations.has(oldest)) this.answer(oldest, false);
      if (this.flags.accept) this.answer(number, true, () => {});
      else this.emit("invitation", {number, from, name, context: Buffer.from(context).toString()});
    }
  }

  answer(number, isYes, onError = (error) => this.emit("error", failure(error))) {
    const invitation = this.invitations.get(number);
    if (!this.invitations.delete(number)) throw invalid("no such invitation is waiting");
    if (isYes) invitation.accept(this.session).catch(onError);
    else invitation.decline();
  }

  invite(id, context = "") {
    if (!this.browser) throw invalid("invitations need --private");
    if (!this.browser.nearby.some((member) => member.id === id)) {
      throw new EightwayError("unknown_peer", `${id} is not nearby`);
    }
    if (Buffer.byteLength(context) > 16384) {
      throw new EightwayError("too_large", "the context is over 16384 bytes");
    }
    // How it goes shows in the session's events.
    this.browser.invite(id, this.session, {context}).catch(() => {});
  }

  async readInput() {
    let number = 0;
    try {
      for await (const line of lines(process.stdin)) {
        number++;
        await this.perform(line).catch((error) => {
          if (!["invalid", "too_large", "unknown_peer"].includes(error.reason)) throw error;
          this.complain(error, `line ${number}: `);
        });
      }
      this.hasInputEnded = true;
      if (this.flags.stay) return;
      while (this.transfers.size > 0) await Promise.all(this.transfers.keys());
      await this.session.flush();
    } catch (error) {
      // The loss of the seat and each undelivered message are told as events.
      if (!error.reason || error.reason === "unreachable") this.complain(error);
      process.exitCode = 1;
    }
    await this.session.leave({flush: false});
  }

  async perform(line) {
    const request = parseRequest(line);
    if (!request) return;
    const {data, topic = this.flags.topic, to, reliable, file} = request;
    if ("info" in request) this.peer.setInfo(request.info);
    if ("invite" in request) this.invite(request.invite, request.context);
    if ("accept" in request) this.answer(request.accept, true);
    if ("decline" in request) this.answer(request.decline, false);
    if ("file" in request) {
      const {name = path.basename(file)} = request;
      for (const id of this.recipients(to)) {
        this.track((signal) => this.sendFile(file, name, id, signal));
      }
    }
    if (data !== undefined) await this.session.send(data, {topic, to, reliable});
  }

  recipients(to) {
    const {roster, mesh, service, name} = this.session;
    const isMate = (member) => member.mesh === mesh && member.home === `${service}/${name}`;
    const isIn = (member) =>
      to === "session" || (to === "mesh" ? isMate(member) : to.includes(member.id));
    const ids = new Set(roster.filter(isIn).map((member) => member.id));
    if (ids.size > 0 && (!Array.isArray(to) || to.every((id) => ids.has(id)))) return ids;
    throw new EightwayError("unknown_peer", "a recipient is not in the roster");
  }

  track(start) {
    const controller = new AbortController();
    if (this.isStopping) controller.abort();
    const transfer = start(controller.signal);
    this.transfers.set(transfer, controller);
    transfer.then(() => this.transfers.delete(transfer));
  }

  async sendFile(file, name, to, signal) {
    try {
      await this.session.sendFile(await load(file), to, {name, signal});
      this.emit("file_sent", {to, name});
    } catch (error) {
      this.emit("file_failed", {to, name, ...failure(error)});
      process.exitCode = 1;
    }
  }

  async receiveFile(file, signal) {
    const {sender: {id: from}, name, size} = file;
    const folder = this.flags["receive-dir"];
    try {
      if (!folder) throw new EightwayError("declined", "the receiver takes no files");
      this.emit("file", {from, name, size, path: await store(file, folder, signal)});
    } catch (error) {
      file.decline(folder ? "the receiver cannot store it" : error.message);
      this.emit("file_failed", {from, name, ...failure(error)});
    }
  }
}

async function main() {
  let flags;
  try {
    flags = parseFlags();
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    process.exit(2);
  }
  if (flags.help) return console.log(USAGE);
  // Node.js 18 has WebCrypto, but not as a global.
  if (!globalThis.crypto) globalThis.crypto = webcrypto;
  process.stdout.on("error", () => process.exit(1));
  const conversation = new Conversation(flags);
  await conversation.run().catch((error) => conversation.complain(error));
  // The input may still be open, and would keep the process alive.
  process.stdout.write("", () => process.exit());
}

main();
