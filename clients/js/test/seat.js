// The protocol's test vectors, and a client core that a test plays the relay to.

import {readFileSync} from "node:fs";
import path from "node:path";
import {EMPTY, Reader, Writer, utf8} from "../src/bytes.js";
import {fromPeer, signals} from "../src/frames.js";
import {FLOW} from "../src/limits.js";
import {PeerCore} from "../src/peer-core.js";
import {Batch} from "../src/send-window.js";

const page = readFileSync(path.join(process.argv[1], "../../../../docs/protocol.md"), "utf8");
export const vectors = Object.fromEntries(
  [...page.split("## Test vectors")[1].matchAll(/^([a-z-]+):((?:\s+[0-9a-f]{2,8}\b(?!:))+)/gm)]
    .map(([, name, digits]) => [name, digits.replace(/\s/g, "")]));

export const life = `${vectors["peer-id"]}0000000000000007`;
export const info = {source: 2, version: 2, pairs: [["stage", "egg"]]};
export const batch = new Batch({kind: 0, topic: "chat", audience: null})
  .append(utf8("hi")).append(utf8("한")).writer.written;
export const member = {
  type: "member", slot: 1, reach: true, life, name: "Mina", service: "chat", session: "lobby",
  mesh: "red", seated: true, away: false, info, certificate: EMPTY,
};

/** A core that is seated with Mina, and a way to deliver her batches. */
export function seated(flow = FLOW, name = "lobby") {
  const clock = {now: 0};
  const core = new PeerCore("Jun", info, "00".repeat(8), () => clock.now, () => {}, flow);
  const written = [];
  const transport = {write: (bytes) => written.push(bytes), close() {}, backlog: 0, roundTrip: 0};
  const attach = () => core.attach(transport, {meshSize: 8, grace: 30000});
  attach();
  /** The frames that the core has for the relay. */
  const sent = () => {
    core.turn();
    const input = new Reader(Uint8Array.from(Buffer.concat(written.splice(0))));
    const frames = [];
    while (input.remaining > 0) frames.push(input.raw(Buffer.from(input.raw(4)).readUInt32BE()));
    return frames.map((frame) => fromPeer.decode(frame));
  };
  const joinPath = {service: "chat", session: name, mesh: ""};
  const session = core.join(joinPath, "00".repeat(8), {lineage: "01".repeat(8), number: 1});
  const open = {type: "open", lane: 4, slot: 1, life, floor: 0, first: true};
  for (const frame of [member, {type: "joined", slot: 1, mesh: "red"}, open]) core.handle(frame);
  const events = () => {
    const all = [];
    for (let event; (event = session.receiver.nextEvent()); ) all.push(event);
    return all;
  };
  events();
  let last = 0;
  const deliver =
    (batch, number = ++last) => core.handle({type: "deliver", lane: 4, number, batch});
  const signal =
    (frame) => deliver(new Writer().uint(1).text("").bytes(signals.encode(frame)).written);
  const failOver = (...records) => {
    attach();
    for (const frame of [...records, {type: "joined", slot: 1, mesh: "red"}]) core.handle(frame);
  };
  return {core, clock, transport, session, events, deliver, signal, sent, attach, failOver};
}

export const filled = (byte) => new Uint8Array(32).fill(byte);
