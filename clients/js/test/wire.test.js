// Needs no relay: node test/wire.test.js

import assert from "node:assert/strict";
import {createHash, randomBytes} from "node:crypto";
import inspector from "node:inspector";
import test from "node:test";
import {EMPTY, Reader, Writer, hex, unhex, utf8} from "../src/bytes.js";
import {sendFile} from "../src/files.js";
import {FrameReader, fromPeer, fromRelay} from "../src/frames.js";
import {shakeHands} from "../src/handshake.js";
import {EightwayError, Identity} from "../src/index.js";
import {FLOW} from "../src/limits.js";
import {SHA256} from "../src/sha256.js";
import {parseSignal, unpack} from "../src/unpack.js";
import {batch, info, life, member, seated, vectors} from "./seat.js";
import "./support.js";

const filled = (byte) => new Uint8Array(32).fill(byte);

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

const otherLife = `${vectors["peer-id"]}0000000000000008`;
const mina = (life, [lineage, number] = [], away = false) =>
  ({...member, life, away, fields: {generation: lineage ? {lineage, number} : null}});

for (const [what, generation, away, isReplaced] of [
  ["an earlier life", ["05", 1], false, false],
  ["a later life that is away", ["05", 3], true, true],
  ["a life of another lineage", ["06", 1], false, true],
  ["a life of another lineage that is away", ["06", 3], true, false],
  ["a life with no generation", [], false, true],
  ["a life with no generation that is away", [], true, false],
]) {
  test(`${what} ${isReplaced ? "replaces" : "does not replace"} its missing twin`, () => {
    const {core, session, events, failOver} = seated();
    core.handle(mina(life, ["05", 2]));
    failOver(mina(otherLife, generation, away));
    core.handle({type: "open", lane: 5, slot: 1, life: otherLife, floor: 9, first: false});
    const told = events().map(({type}) => type);
    assert.deepEqual(told, isReplaced ? ["left", "joined", "gap"] : ["changed"]);
    assert.deepEqual([...session.roster.byLife.keys()], [isReplaced ? otherLife : life]);
  });
}

test("a generation outlasts a relay that does not pass it on", () => {
  const {core, events, failOver} = seated();
  core.handle(mina(life, ["05", 2]));
  failOver(member);
  core.handle(mina(otherLife, ["05", 1]));
  assert.deepEqual(events(), []);
});

test("a repeated batch is dropped, and a raised floor is a gap", () => {
  const {core, events, deliver} = seated();
  deliver(batch, 1);
  deliver(batch, 1);
  core.handle({type: "open", lane: 4, slot: 1, life, floor: 5, first: false});
  const told = events().map(({type, message}) => (message ? message.text : type));
  assert.deepEqual(told, ["hi", "한", "gap"]);
});

test("a member that refuses this peer has left, and is no longer heard or addressed", () => {
  const {session, events, deliver, signal} = seated();
  signal({type: "refuse"});
  deliver(batch);
  assert.deepEqual(events().map(({type, reason}) => [type, reason]), [["left", "refused"]]);
  assert.deepEqual(session.roster.audience("session", ""), []);
  assert.equal(session.roster.byLife.get(life).accepted, 2);
});

test("all that was sent to a member that refuses this peer is undelivered, and told once", () => {
  const {core, session, events, signal, sent} = seated();
  for (const text of ["confirmed", "unconfirmed"]) {
    session.sendQueue.send(utf8(text), "", "session", true);
    sent();
  }
  core.handle({type: "confirm", slot: 1, number: 1});
  signal({type: "refuse"});
  core.handle({type: "left", slot: 1, life, reason: "left", acked: 1, due: 0});
  const told = events().map(({type, count}) => [type, count]);
  assert.deepEqual(told, [["undelivered", 2], ["left", undefined]]);
});

/** Small, so that a test reaches each limit quickly. */
const tight = {...FLOW, window: 1 << 17, provokedRejects: 100};

/** A seated core whose window is full, and a way to open it and see the signals that waited. */
function withFullWindow() {
  const seat = seated(tight);
  const {core, session, sent} = seat;
  for (const size of Array(2).fill(tight.window / 2 - 134)) {
    session.sendQueue.send(new Uint8Array(size), "", "session", true);
  }
  core.turn();
  function openWindow() {
    core.handle({type: "confirm", slot: 1, number: 2});
    const sends = sent().filter(({type, number}) => type === "send" && number > 2);
    for (const {audience} of sends) assert.deepEqual(audience, [0]);
    return sends.flatMap(({batch}) => [...unpack(batch).messages].map(parseSignal));
  }
  return {...seat, openWindow};
}

test("a file's end is kept, however many sends wait", () => {
  const {session, openWindow} = withFullWindow();
  const open = (size) => session.transfers.open(vectors["peer-id"], "", size);
  const file = open(0);
  const cancelled = new EightwayError("cancelled", "");
  for (let count = 0; count < 2 * tight.provokedRejects; count++) open(null).cancel(cancelled);
  file.end(filled(0));
  const sent = openWindow();
  assert.deepEqual([sent.length, sent.pop().type], [4 * tight.provokedRejects + 2, "end"]);
});

test("a failure that is too long for a signal is cut, so that the other end can parse it", () => {
  const {session, openWindow} = withFullWindow();
  const error = new EightwayError("한".repeat(30), "한".repeat(400));
  session.transfers.open(vectors["peer-id"], "", null).cancel(error);
  const [, abort] = openWindow();
  assert.deepEqual([abort.reason, abort.message], ["한".repeat(21), "한".repeat(341)]);
});

for (const last of [
  {type: "open", id: 99999, size: 0, name: ""},
  {type: "data", id: 0, bytes: utf8("x")},
]) {
  test(`a peer that provokes one reject too many, by ${last.type}, is refused`, () => {
    const {session, events, signal, openWindow} = withFullWindow();
    const count = 1024 + tight.provokedRejects;
    for (let id = 0; id < count; id++) signal({type: "open", id, size: 2, name: ""});
    assert.equal(session.roster.present.length, 1);
    signal(last);
    assert.deepEqual([events().pop().reason, session.roster.present], ["refused", []]);
    assert.equal(openWindow().filter(({type}) => type === "refuse").length, 1);
    assert.equal(session.sendQueue.provoked, 0);
  });
}

test("a file with a wrong digest is damaged, and one past its size is refused", async () => {
  const {events, signal} = seated();
  for (const [id, text, reason] of [[1, "hi", "damaged"], [2, "hello", "protocol"]]) {
    signal({type: "open", id, size: 3, name: "notes"});
    const blob = events()[0].file.blob();
    signal({type: "data", id, bytes: utf8(text)});
    signal({type: "end", id, digest: filled(0)});
    await assert.rejects(blob, {reason});
  }
});

/** A seated core, with the type and ID of each signal that it has sent since the last look. */
function withFiles(limits) {
  const seat = seated({...FLOW, ...limits});
  const {session, sent, signal} = seat;
  const signalled = () => sent().filter(({type}) => type === "send")
    .flatMap(({batch}) => [...unpack(batch).messages].map(parseSignal))
    .map(({type, id}) => `${type} ${id}`).join(", ");
  const open = (size) => session.transfers.open(vectors["peer-id"], "", size);
  /** Mina's offers, with IDs from 0. */
  const offers = (...sizes) => sizes.map((size, id) => {
    signal({type: "open", id, size: size === null ? 0 : size + 1, name: ""});
    return session.transfers.peer(session.roster.byLife.get(life)).incoming.get(id);
  });
  return {...seat, signalled, open, offers};
}

const cancellation = new EightwayError("cancelled", "");
const read = (transfer) => transfer.read().catch(() => {});

test("files past the limit are offered in order as others end, and streams at once", () => {
  const {signal, signalled, open} = withFiles({offeredFiles: 2});
  const files = Array(6).fill(0).map(open);
  const stream = open(null);
  assert.equal(signalled(), "open 1, open 2, open 7");
  for (const transfer of [files[2], stream]) transfer.cancel(cancellation);
  signal({type: "reject", id: 4, reason: "declined", message: ""});
  assert.equal(signalled(), "abort 7");
  assert.deepEqual([files[2].failure, files[3].failure], [cancellation, null]);
  files[1].end(filled(0));
  signal({type: "done", id: 2});
  signal({type: "reject", id: 1, reason: "declined", message: ""});
  files[3].cancel(cancellation);
  assert.equal(signalled(), "end 2, open 4, open 5, abort 4, open 6");
});

test("an empty file ends only after its offer, and another is not read before credit", async () => {
  const {signal, signalled, open} = withFiles({offeredFiles: 1});
  const settled = () => new Promise(setImmediate);
  const slice = () => assert.fail("it was read");
  const unread = sendFile(open(5), {size: 5, slice}, {}).catch(({reason}) => reason);
  const empty = sendFile(open(0), {size: 0, slice}, {});
  await settled();
  assert.equal(signalled(), "open 1");
  signal({type: "reject", id: 1, reason: "declined", message: ""});
  await settled();
  assert.equal(signalled(), "open 2, end 2");
  signal({type: "done", id: 2});
  assert.deepEqual(await Promise.all([unread, empty]), ["declined", undefined]);
});

test("files past the limit get credit in the order that they were read", () => {
  const {signal, signalled, offers} = withFiles({acceptedFiles: 2});
  const incoming = offers(5, 5, 5, 5, 5, 5, null);
  for (const id of [0, 1, 5, 4, 3, 2, 6, 5]) read(incoming[id]);
  assert.equal(signalled(), "credit 0, credit 1, credit 6");
  for (const id of [4, 6]) incoming[id].cancel(cancellation);
  assert.equal(signalled(), "reject 4, reject 6");
  incoming[0].stored();
  incoming[1].cancel(cancellation);
  assert.equal(signalled(), "done 0, reject 1, credit 5, credit 3");
  signal({type: "abort", id: 5, reason: "cancelled", message: ""});
  assert.equal(signalled(), "credit 2");
});

test("an empty file that has ended needs no turn", async () => {
  const {signal, signalled, offers} = withFiles({acceptedFiles: 1});
  const incoming = offers(5, 0, 5);
  const reads = incoming.map(read);
  assert.equal(signalled(), "credit 0");
  signal({type: "end", id: 1, digest: filled(0)});
  assert.equal(await reads[1], null);
  incoming[0].stored();
  assert.equal(signalled(), "done 0, credit 2");
});

test("an interruption fails the files that wait, without giving them a turn", () => {
  const {core, signalled, open, offers} = withFiles({offeredFiles: 1, acceptedFiles: 1});
  const incoming = offers(5, 5);
  incoming.forEach(read);
  const outgoing = [5, 5, 5].map(open);
  signalled();
  core.handle({type: "open", lane: 4, slot: 1, life, floor: 999, first: false});
  assert.equal(signalled(), "reject 1, reject 0, abort 1");
  for (const {failure} of [...incoming, ...outgoing]) assert.equal(failure.reason, "undelivered");
});

const crowd = (size) => Array.from({length: size}, (_, number) => ({
  ...member, life: number.toString(16).padStart(32, "0") + "00".repeat(8), mesh: `${number >> 3}`,
}));

/** Counts the client's function calls: a measure of work that no load on the machine alters. */
function countCalls(work) {
  const profiler = new inspector.Session();
  profiler.connect();
  profiler.post("Profiler.enable");
  profiler.post("Profiler.startPreciseCoverage", {callCount: true});
  work();
  let calls = 0;
  profiler.post("Profiler.takePreciseCoverage", (error, {result}) => {
    const functions = result.filter(({url}) => url.includes("/src/")).flatMap((s) => s.functions);
    for (const {ranges} of functions) calls += ranges[0].count;
  });
  profiler.disconnect();
  return calls;
}

function rosterWork(size) {
  const {core, session, events, failOver} = seated();
  const records = crowd(size);
  const inTurns = (step) => () => records.forEach((record) => {
    step(record);
    core.turn();
  });
  const changed = {source: 2, version: 9, pairs: [["stage", "hen"]]};
  const send = (to) => session.sendQueue.send(utf8("hi"), "", to, true);
  const counts = {
    join: countCalls(() => failOver(...records)),
    restart: countCalls(failOver) + countCalls(inTurns((record) => core.handle(record))),
    info: countCalls(inTurns((record) => core.handle({...record, info: changed}))),
    sends: countCalls(inTurns(({life}) => [[life.slice(0, 32)], "mesh"].forEach(send))),
    offers: countCalls(inTurns(({life}) => session.transfers.open(life.slice(0, 32), "", 5))),
    departure: countCalls(inTurns(({life}) =>
      core.handle({type: "left", slot: 1, life, reason: "left", acked: 0, due: 0}))),
  };
  const undelivered = events().filter(({type}) => type === "undelivered");
  assert.deepEqual(undelivered.map(({count}) => count), Array(size).fill(1));
  return counts;
}

test("the work on a roster grows with its size, and no faster", () => {
  const [small, large] = [256, 1024].map(rosterWork);
  const isLinear = (name) => small[name] > 0 && large[name] < 5 * small[name];
  assert.deepEqual(Object.keys(small).filter((name) => !isLinear(name)), []);
});

test("a roster may have 65,536 members", () => {
  const {core, failOver} = seated();
  const [extra, ...records] = crowd(65536);
  failOver(...records);
  assert.throws(() => core.handle(extra), {reason: "protocol"});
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
