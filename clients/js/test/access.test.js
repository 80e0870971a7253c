// Passes and rights, with the test in the place of the relay.

import assert from "node:assert/strict";
import {readFileSync} from "node:fs";
import path from "node:path";
import test from "node:test";
import {EMPTY, Writer, hex, unhex, utf8} from "../src/bytes.js";
import {fromPeer, fromRelay} from "../src/frames.js";
import {shakeHands} from "../src/handshake.js";
import {FLOW} from "../src/limits.js";
import {parseKey} from "../src/names.js";
import {parseSignal} from "../src/unpack.js";
import {FORBIDDEN, FREE, JOINED, MINA, MUTED, PUPIL, messagesIn, pause, withRights} from "./rights.js";
import {life, member, vectors} from "./seat.js";
import "./support.js";

const PASS = readFileSync(path.join(process.argv[1], "../../../../Tests/Stored/pass-1.txt"), "utf8");

test("a pass gives the vectors' hello and proofs", async () => {
  const {subtle} = crypto;
  const curve = {name: "ECDSA", namedCurve: "P-256"};
  const {privateKey} = await subtle.generateKey(curve, false, ["sign"]);
  const publicKey = await subtle.importKey("raw", unhex(vectors["public-key"]), curve, true, []);
  const filled = (byte) => new Uint8Array(32).fill(byte);
  const answers = [
    {type: "challenge", version: 1, nonce: filled(0xbb), needsKey: true},
    {type: "welcome", keyProof: unhex(vectors["pass-relay-proof"]), meshSize: 8, grace: 1},
  ];
  const written = [];
  const line = {write: (bytes) => written.push(bytes), read: async () => answers.shift()};
  const credentials = {service: "chat", keyPair: {publicKey, privateKey}, ...parseKey(` ${PASS}`)};
  await shakeHands(line, credentials, filled(0xaa), filled(0xcc));
  assert.equal(hex(written[0]), vectors["hello-pass"]);
  assert.equal(hex(fromPeer.decode(written[1].subarray(4)).keyProof), vectors["pass-peer-proof"]);
});

test("a pass that is cut anywhere, or runs on, is invalid and is not shown", () => {
  const whole = PASS.trim();
  const cuts = Array.from({length: whole.length - 3}, (_, end) => whole.slice(0, end + 3));
  for (const text of [...cuts, `${whole}0`, `${whole}00`, `${whole}.`]) {
    assert.throws(() => parseKey(text), ({reason, message}) =>
      reason === "invalid" && /not a whole pass/.test(message) && !/\d\d/.test(message));
  }
});

test("the rights of the vector come right after the first seat", () => {
  const {core} = withRights(null);
  const joinPath = {service: "chat", session: "7b", mesh: ""};
  const {receiver, slot} = core.join(joinPath, "01".repeat(8), null);
  for (const frame of [PUPIL, member, JOINED]) core.handle({...frame, slot});
  const events = [1, 2, 3].map(() => receiver.nextEvent());
  assert.deepEqual(events.map(({type}) => type), ["joined", "seated", "rights"]);
  assert.deepEqual(events[2].rights, {
    role: "pupil", name: "Mina", sessions: ["7b", "club-*"], topics: ["chat"], messagesPerSecond: 5,
    bytesPerSecond: 2000000, files: true, private: false, moderate: false, muted: false,
  });
});

test("rights hold through a failover, and end at a relay that states none", () => {
  const {api, attach, events, failOver} = withRights(PUPIL);
  attach();
  assert.equal(api.rights.role, "pupil");
  failOver(PUPIL);
  assert.deepEqual(events(), []);
  failOver();
  const [{rights}] = events();
  assert.deepEqual([rights.role, rights.topics, rights.sessions], [null, null, null]);
});

test("a call that the rights rule out fails at once, and says if the cause is a mute", async () => {
  const {api, tell, sent} = withRights(PUPIL);
  await assert.rejects(api.send("x", {topic: "announce"}), FORBIDDEN);
  await assert.rejects(api.send("x", {topic: "announce", reliable: false}), FORBIDDEN);
  await assert.rejects(api.send("x", {topic: "board", key: "k"}), FORBIDDEN);
  await assert.rejects(api.remove("k", {topic: "board"}), FORBIDDEN);
  await assert.rejects(api.kick(MINA), FORBIDDEN);
  assert.throws(() => api.openStream("voice", MINA), FORBIDDEN);
  tell(MUTED);
  const muted = {...FORBIDDEN, message: /muted/};
  await assert.rejects(api.send("x", {topic: "chat"}), muted);
  await assert.rejects(api.sendFile(new Blob(["x"]), MINA), muted);
  await assert.rejects(api.share(new Blob([])), muted);
  assert.deepEqual(sent("send"), []);
});

test("a muted peer still sends receipts", () => {
  const {session, sent} = withRights(MUTED);
  session.sendReceipt(`${life}-1-0`);
  assert.equal(sent("send").length, 1);
});

test("a mute ends the streams, files and shares under way, and the sends that wait", async () => {
  const {api, tell, sent} = withRights(FREE, {flow: {...FLOW, window: 2000, offeredFiles: 1}});
  const stream = api.openStream("voice", MINA);
  const files = [1, 2].map(() => api.sendFile(new Blob(["x"]), MINA));
  const work = [...files, api.share(new Blob([]))];
  await pause();
  await api.send(new Uint8Array(1000));
  work.push(api.send(new Uint8Array(1000)));
  tell({type: "confirm", slot: 1, number: sent("send").length}, MUTED);
  const signals = sent("send").flatMap(messagesIn).map((signal) => parseSignal(signal).type);
  assert.deepEqual(signals, ["abort", "abort"]);
  await Promise.all([...work, stream.write("x")].map((each) => assert.rejects(each, FORBIDDEN)));
});

test("what the relay forbids is told, and fails one flush", async () => {
  const {api, tell, sent, events} = withRights(FREE);
  await api.send("x");
  sent();
  tell({type: "forbidden", slot: 1, count: 1, reason: "forbidden", message: "no"});
  tell({type: "confirm", slot: 1, number: 1});
  assert.deepEqual(events().map(({type, count}) => [type, count]), [["forbidden", 1]]);
  for (const check of [(flush) => assert.rejects(flush, FORBIDDEN), assert.doesNotReject]) {
    const flush = api.flush();
    sent();
    await check(flush);
  }
});

test("a member shows its role and whether its name is verified", () => {
  const {api, tell, events} = withRights(null);
  const shown = () => [api.roster[0].role, api.roster[0].verified];
  const record = (role, pass) => fromRelay.decode(new Writer().raw(unhex(vectors.member).subarray(4))
    .uint(1).uint(2).uint(1).bytes(role).uint(2).bytes(pass).written);
  assert.deepEqual(shown(), [null, false]);
  tell(record(utf8("pupil"), new Uint8Array(8)));
  assert.deepEqual([...shown(), events()[0].type], ["pupil", true, "changed"]);
  tell(record(Uint8Array.of(0xff), EMPTY));
  assert.deepEqual(shown(), [null, false]);
});
