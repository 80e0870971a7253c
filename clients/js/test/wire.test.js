// Needs no relay: node test/wire.test.js

import assert from "node:assert/strict";
import {createHash, randomBytes} from "node:crypto";
import test from "node:test";
import {EMPTY, Reader, Writer, hex, unhex} from "../src/bytes.js";
import {FrameReader, fromPeer, fromRelay} from "../src/frames.js";
import {shakeHands} from "../src/handshake.js";
import {Identity} from "../src/index.js";
import {SHA256} from "../src/sha256.js";
import {batch, filled, info, life, member, seated, vectors} from "./seat.js";
import "./support.js";

test("the peer's frames are the vectors", () => {
  for (const frame of [
    {type: "attach", run: "0000000000000009", number: 1, name: "Mina", info},
    {type: "join", slot: 1, life: life.slice(32), session: "lobby", mesh: "red", lastMesh: "",
      paused: false, known: [], certificate: EMPTY},
    {type: "track", slot: 1, ref: 0, life, floor: 299, first: true},
    {type: "send", slot: 1, number: 300, audience: [0, 2], batch},
    {type: "ack", lane: 4, number: 300},
  ]) assert.equal(hex(fromPeer.frame(frame)), vectors[frame.type]);
});

test("the relay's vectors are read, a byte at a time and past an unknown frame", () => {
  const frames = [
    {type: "welcome", keyProof: EMPTY, meshSize: 8, grace: 30000},
    {type: "close", reason: "bad_key", message: "no", mayRetry: false},
    member,
    {type: "joined", slot: 1, mesh: "red"},
    {type: "open", lane: 4, slot: 1, life, floor: 299, first: true},
    {type: "deliver", lane: 4, number: 300, batch},
    {type: "confirm", slot: 1, number: 300},
    {type: "left", slot: 1, life, reason: "timeout", acked: 300, due: 0},
  ];
  const reader = new FrameReader();
  const stream = unhex(frames.map(({type}) => vectors[type]).join("000000027f00"));
  const read = [...stream].map((byte) => reader.next(new Reader(Uint8Array.of(byte)), 2048));
  assert.deepEqual(read.filter(Boolean), frames);
});

test("the handshake gives the vectors' proofs, and refuses a relay with a wrong one", async () => {
  const {subtle} = crypto;
  const point = Buffer.from(vectors["public-key"], "hex");
  const [x, y, d] =
    [point.subarray(1, 33), point.subarray(33), Buffer.from([...Array(31).fill(0), 1])]
    .map((bytes) => bytes.toString("base64url"));
  const curve = {name: "ECDSA", namedCurve: "P-256"};
  const keyPair = {
    publicKey: await subtle.importKey("raw", point, curve, true, ["verify"]),
    privateKey: await subtle.importKey(
      "jwk", {kty: "EC", crv: "P-256", x, y, d}, curve, false, ["sign"]),
  };
  assert.equal((await Identity.create(keyPair)).id, vectors["peer-id"]);

  const written = [];
  function shake(keyProof, needsKey = true) {
    const answers = [
      {type: "challenge", version: 1, nonce: filled(0xbb), needsKey},
      {type: "welcome", keyProof: unhex(keyProof), meshSize: 8, grace: 1},
    ];
    const line = {write: (bytes) => written.push(bytes), read: async () => answers.shift()};
    const key = Uint8Array.from(Array(32).keys());
    return shakeHands(line, {service: "chat", keyPair, key}, filled(0xaa), filled(0xcc));
  }
  await shake(vectors["relay-key-proof"]);
  assert.equal(hex(written[0]), vectors.hello);
  const proof = fromPeer.decode(written[1].subarray(4));
  assert.equal(hex(proof.keyProof), vectors["peer-key-proof"]);
  const transcript = new Writer().text("eightway identity").raw(written[0].subarray(5))
    .uint(1).bytes(filled(0xbb)).bytes(filled(0xcc)).written;
  for (const signature of [proof.signature, unhex(vectors.signature)]) {
    const method = {name: "ECDSA", hash: "SHA-256"};
    assert(await subtle.verify(method, keyPair.publicKey, signature, transcript));
  }
  await assert.rejects(shake(vectors["peer-key-proof"]), {reason: "bad_key"});
  await assert.rejects(shake(vectors["relay-key-proof"], false), {reason: "bad_key"});
});

test("SHA-256 agrees with Node's for every length and cut around a block", () => {
  for (let length = 0; length < 260; length++) {
    const bytes = randomBytes(length);
    const cut = (length * 7) % (length + 1);
    const digest = new SHA256().update(bytes.subarray(0, cut)).update(bytes.subarray(cut)).finish();
    assert.equal(hex(digest), createHash("sha256").update(bytes).digest("hex"));
  }
});

/** Mina's record from the vectors, with features, fields and some bytes from a later version. */
function memberWith(features, ...fields) {
  const body = new Writer().raw(unhex(vectors.member).subarray(4)).uint(features);
  body.uint(fields.length);
  for (const [tag, value] of fields) body.uint(tag).bytes(value);
  return fromRelay.decode(body.byte(0xff).written);
}

test("a record has features and a generation, among fields that are skipped", () => {
  const {features, fields} = memberWith(
    2 ** 52, [3, EMPTY], [64, unhex("0000000000000005ac02ffff")], [900, new Uint8Array(256)]);
  assert.equal(features, 2 ** 52);
  assert.deepEqual(fields.generation, {lineage: "0000000000000005", number: 300});
  assert.equal(memberWith(1, [64, unhex("0000000000000005ac")]).fields.generation, null);
});

test("fields that are out of order, too long or too many are a violation", () => {
  for (const fields of [
    [[65, EMPTY], [64, EMPTY]],
    [[65, EMPTY], [65, EMPTY]],
    [[65, new Uint8Array(257)]],
    Array.from({length: 33}, (_, tag) => [tag, EMPTY]),
  ]) assert.throws(() => memberWith(1, ...fields), {reason: "protocol"});
});

test("every connection states the features, and every join the same generation", () => {
  const {sent, failOver} = seated();
  const [attach, join] = sent();
  assert.equal(attach.features, 249);
  assert(hex(fromPeer.encode(join)).endsWith(`014009${"01".repeat(8)}01`));
  failOver();
  const again = sent();
  assert.deepEqual([again[0].features, again[1].fields], [249, join.fields]);
});

test("a relay's features last as long as its connection", () => {
  const {core, failOver} = seated();
  core.handle(fromRelay.decode(new Writer().byte(0x49).uint(2 ** 52 + 2).written));
  assert.equal(core.uplink.relayFeatures, 2 ** 52 + 2);
  failOver();
  assert.equal(core.uplink.relayFeatures, 0);
});

test("a transfer needs the feature in the member's latest record", () => {
  const {core, session} = seated();
  const open = () => session.transfers.open(vectors["peer-id"], "notes", 5);
  open();
  core.handle(memberWith(2 ** 32));
  assert.throws(open, {reason: "unsupported", message: /Mina/});
  core.handle(memberWith(2 ** 52 + 1));
  open();
});

test("no batch throws, and a malformed frame throws only a violation", () => {
  let seed = 1;
  const draw = (below) => (seed = (seed * 48271) % 2147483647) % below;
  const noise =
    () => Uint8Array.from({length: draw(12)}, () => [draw(4), draw(11), draw(256)][draw(3)]);
  const {core, events, deliver} = seated();
  let [offers, violations] = [0, 0];
  for (let round = 0; round < 20000; round++) {
    // Signal 3 would end the conversation.
    const message = noise().map((byte, at) => (at === 0 && byte === 3 ? 4 : byte));
    if (draw(2)) deliver(Uint8Array.of(0, ...noise()));
    else deliver(new Writer().uint(1 + draw(2)).text("").bytes(message).written);
    core.turn();
    offers += events().filter(({type}) => type !== "message").length;
    try {
      fromRelay.decode(Uint8Array.of(0x50 + draw(24), ...noise()));
    } catch (error) {
      assert.equal(error.reason, "protocol");
      violations++;
    }
  }
  assert(offers > 0 && violations > 0);
  assert.throws(
    () => new FrameReader().next(new Reader(unhex("ffffffff")), 2048), {reason: "protocol"});
});
