// Passes, rights, rates, moderation and knocks, with the test in the place of the relay.

import assert from "node:assert/strict";
import {readFileSync} from "node:fs";
import path from "node:path";
import test from "node:test";
import {parseRequest} from "../examples/requests.js";
import {EMPTY, Writer, hex, unhex, utf8} from "../src/bytes.js";
import {KEEPING, KNOCKS, PACING, PASSES} from "../src/features.js";
import {fromPeer, fromRelay, historyFrames} from "../src/frames.js";
import {shakeHands} from "../src/handshake.js";
import {FLOW} from "../src/limits.js";
import {PRIVATE, parseKey} from "../src/names.js";
import {FORGOTTEN, FOR_SESSION} from "../src/notes.js";
import {recordLayout} from "../src/records.js";
import {Batch} from "../src/send-window.js";
import {makeSession} from "../src/session.js";
import {parseSignal, unpack} from "../src/unpack.js";
import {life, member, seated, vectors} from "./seat.js";
import "./support.js";

const PASS = readFileSync(path.join(process.argv[1], "../../../../Tests/Stored/pass-1.txt"), "utf8");
const MINA = vectors["peer-id"];
const PUPIL = fromRelay.decode(unhex(vectors.rights).subarray(4));
const FREE = {...PUPIL, topics: true, messages: 0, bytes: 0};
const MUTED = {...FREE, topics: false, files: false, muted: true};
const TEACHER = {...FREE, role: "teacher", moderate: true};
const JOINED = {type: "joined", slot: 1, mesh: "red"};
const FORBIDDEN = {reason: "forbidden"};

const first = async (stream) => (await stream[Symbol.asyncIterator]().next()).value;
const pause = () => new Promise(setTimeout);
const messagesIn = ({batch}) => [...unpack(batch).messages];

/** A core that is seated with Mina at a relay with passes, and has those rights. */
function withRights(rights, {flow = FLOW, name = "lobby", features = KEEPING | PASSES | KNOCKS} = {}) {
  const seat = seated(flow, name);
  const tell = (...frames) => frames.forEach((frame) => seat.core.handle(frame));
  tell({type: "features", features}, ...(rights ? [rights] : []));
  seat.sent();
  seat.events();
  return {
    ...seat, tell, api: makeSession(seat.session, "00".repeat(16)),
    sent: (type) => seat.sent().filter((frame) => frame.type === type),
    failOver: (...frames) => seat.failOver({type: "features", features}, member, ...frames),
  };
}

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

test("a second's messages go at once, and the rest at the rate, in small batches", async () => {
  const {api, core, clock, sent} = withRights({...FREE, messages: 10});
  for (let count = 0; count < 20; count++) await api.send("x");
  const sizes = () => sent("send").map((frame) => messagesIn(frame).length);
  assert.deepEqual(sizes(), [2, 2, 2, 2, 2, 2]);
  assert.equal(core.deadline, 200);
  clock.now = 199;
  assert.deepEqual(sizes(), []);
  // The time may pass between a turn and the reading of the deadline.
  clock.now = 201;
  assert.equal(core.deadline, 200);
  assert.deepEqual(sizes(), [2]);
});

test("an invite or an open counts as a message", () => {
  const invite = {type: "invite", life: "00".repeat(8), timeout: 1, context: EMPTY};
  for (const signal of [invite, {type: "open", size: 0, name: "voice"}]) {
    for (const [messages, sizes] of [[11, [3, 4, 4, 4, 4, 4]], [0, [40]]]) {
      const {session: {sendQueue, roster}, sent} = withRights({...FREE, messages});
      for (let id = 0; id < 20; id++) {
        for (const each of [signal, {type: "done"}]) sendQueue.signal(roster.all[0], {...each, id});
      }
      assert.deepEqual(sent("send").map((frame) => messagesIn(frame).length), sizes);
    }
  }
});

test("other signals count as no messages, and a message in pieces as one", async () => {
  const {api, session, tell, sent} = withRights({...FREE, messages: 1});
  tell({...member, features: 9});
  for (let id = 0; id < 5; id++) session.sendQueue.signal(session.roster.all[0], {type: "done", id});
  await api.send(new Uint8Array(70000));
  for (const text of ["second", "third"]) await api.send(text);
  const kinds = sent("send").map(({batch}) => unpack(batch).kind);
  assert.deepEqual(kinds, [1, 2, 2, 2, 2, 2, 0]);
});

test("unreliable messages past the rate wait, and are then shed", async () => {
  const {api, clock, sent} = withRights({...FREE, messages: 5});
  for (let count = 0; count < 20; count++) await api.send("x", {reliable: false});
  assert.equal(sent("send").length, 6);
  clock.now = 200;
  assert.equal(sent("send").length, 1);
  clock.now = 400;
  assert.deepEqual([sent("send").length, api.shedCount], [0, 13]);
});

test("slices and chunks count towards the rate of bytes", async () => {
  const slow = {...FREE, bytes: 1000};
  const paced = withRights(slow, {features: PASSES | PACING});
  await paced.api.send(new Uint8Array(60000), {reliable: false});
  assert.equal(paced.sent("slice").length, 1);

  const {api, tell, sent} = withRights(slow, {flow: {...FLOW, batch: 600}});
  api.share(new Blob([new Uint8Array(5000)]));
  let share;
  while (!([share] = sent("share")).length) await pause();
  tell({type: "stored", id: share.id, offset: 0});
  let chunks;
  while (!(chunks = sent("chunk")).length) await pause();
  assert.equal(chunks.length, 2);
});

test("a peer that leaves keeps to its rate, so that the relay reads its farewell", async () => {
  const {api, session, sent} = withRights({...FREE, messages: 5});
  for (let count = 0; count < 20; count++) await api.send("x");
  session.leave();
  assert.equal(sent("send").length, 6);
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

test("a kicked life may be back through another box, so its unfinished message is kept", () => {
  const {session, tell, deliver} = withRights(null);
  const [mina] = session.roster.all;
  const piece = {offset: 0, total: 2, part: utf8("x")};
  deliver(new Batch({kind: 2, topic: "", audience: null}).appendPiece(piece).writer.written);
  tell({type: "left", slot: 1, life, reason: "kicked", acked: 0, due: 0});
  assert(!mina.message.isEmpty);
});

test("a move is the vector, and is asked for again after a failover", async () => {
  const {api, tell, sent, failOver} = withRights(TEACHER);
  const moving = api.move(MINA, "red");
  const [request] = sent("moderate");
  assert.equal(hex(fromPeer.frame({...request, id: 3})), vectors.moderate);
  failOver(TEACHER);
  const [again] = sent("moderate");
  tell({type: "finished", id: request.id, reason: "", message: ""});
  tell({type: "finished", id: again.id, reason: "full", message: "red is full"});
  await assert.rejects(moving, {reason: "full"});
});

test("each act has its number, and a target of the wrong form is invalid", async () => {
  const {api, sent} = withRights(TEACHER);
  const pass = "0000000000000007";
  api.kick(MINA);
  for (const action of ["ban", "unban", "mute", "unmute"]) api[action](pass);
  api.forget(`${life}-1-0`);
  assert.deepEqual(sent("moderate").map(({action}) => action), [1, 2, 3, 4, 5, 7]);
  const mistakes = [api.kick(pass), api.ban("Mina"), api.forget(), api.move(MINA), api.move(MINA, "a/b")];
  await Promise.all(mistakes.map((each) => assert.rejects(each, {reason: "invalid"})));
});

test("the sanctions are listed without unknown kinds, and a malformed list is a violation", async () => {
  const {api, tell, sent} = withRights(TEACHER);
  const list = new Writer().uint(2);
  for (const action of [4, 9]) list.uint(action).text(MINA).text("").text("7*").text("Ms Oh").uint(0);
  const ask = (part) => {
    const asking = api.sanctions();
    const [{id}] = sent("moderate");
    tell({type: "data", id, part}, {type: "finished", id, reason: "", message: ""});
    return asking;
  };
  assert.deepEqual(await ask(list.written),
    [{kind: "mute", target: MINA, name: null, sessions: "7*", by: "Ms Oh", time: null}]);
  await assert.rejects(ask(list.written.subarray(0, 40)), {reason: "protocol"});
});

test("an act fails at an old relay, after the grace with none, and when the seat is lost", async () => {
  await assert.rejects(withRights(null, {features: KEEPING}).api.kick(MINA), {reason: "unsupported"});
  const endings = {
    unsupported({attach, tell}) {
      attach();
      tell(JOINED);
    },
    unreachable({core, clock}) {
      core.detach(null);
      clock.now = core.deadline;
      assert.equal(clock.now, 30000);
      core.turn();
    },
    kicked: ({tell}) => tell({type: "ended", slot: 1, reason: "kicked", message: ""}),
  };
  for (const [reason, end] of Object.entries(endings)) {
    const seat = withRights(TEACHER);
    const kicking = seat.api.kick(MINA);
    end(seat);
    await assert.rejects(kicking, {reason});
  }
});

/** Mina's batch of that number, as a box keeps it. */
function kept(number, texts, more = {}) {
  const packed = new Batch({kind: 0, topic: "chat", audience: null});
  for (const text of texts) packed.append(typeof text === "string" ? utf8(text) : text);
  const to = new Writer();
  recordLayout.write(to, {
    time: "0000000000000009", entry: {log: 1, stamp: number}, offset: 0, life, first: 1, number,
    name: "Mina", service: "chat", session: "lobby", mesh: "red", note: FOR_SESSION,
    batch: packed.writer.written, ...more,
  });
  return {type: "entry", record: to.written};
}

/** All that a history gives for those frames, which may be bytes. */
async function readAll(...frames) {
  const {api, tell, sent} = withRights(null);
  const history = api.history();
  const part = Buffer.concat(
    [...frames, {type: "caughtUp"}].map((frame) => (frame.type ? historyFrames.frame(frame) : frame)));
  tell({type: "data", id: sent("read")[0].id, part});
  const items = [];
  for (let item; (item = await first(history)).type !== "caughtUp"; ) items.push(item);
  return {items, cursor: history.cursor};
}

test("history tells what a moderator has forgotten, and each author's role", async () => {
  const news = {note: {...FOR_SESSION, kind: FORGOTTEN}, role: "teacher", verified: true};
  const {items: [{message}, ...rest]} =
    await readAll(kept(1, ["a"]), kept(2, [Uint8Array.of(0xff)], news), kept(3, [`${life}-1-0`], news));
  assert.deepEqual([message.sender.role, message.sender.verified], [null, false]);
  const sender = {...message.sender, role: "teacher", verified: true};
  assert.deepEqual(rest, [{type: "forgotten", id: message.id, sender, time: 9}]);
});

test("hidden messages are passed over as if taken, and only in the very next frame", async () => {
  const hide = (...indexes) => ({type: "hide", indexes});
  const records = [kept(1, ["a", "b", "c"]), kept(2, ["d"]), kept(3, ["e"]), kept(4, ["f"])];
  const [one, two, three, four] = records;
  const {items, cursor} =
    await readAll(hide(0, 2), one, two, hide(0), unhex("000000017f"), three, hide(0), four);
  assert.deepEqual(items.map(({message}) => message.text), ["b", "d", "e"]);
  assert.equal(items[0].message.id, `${life}-1-1`);
  assert.equal(cursor, (await readAll(...records)).cursor);
});

const ADA = "ad".repeat(16);
const [ADA_ONE, ADA_TWO] = ["01", "02"].map((number) => ADA + number.repeat(8));

function inPrivate(name = PRIVATE) {
  const seat = withRights(null, {name});
  /** Whether the client answers a knock of that life. */
  function admits(life) {
    seat.sent();
    seat.tell({type: "knock", slot: 1, life});
    return seat.sent("merge").some(({lives}) => String(lives) === life);
  }
  return {...seat, admits};
}

test("an invitation admits one life of the invited peer, while it is open", () => {
  const {session, clock, admits} = inPrivate();
  assert(!admits(ADA_ONE));
  session.invitations.expect({id: ADA}, 1, 1000).catch(() => {});
  assert(!admits("ee".repeat(24)));
  assert.deepEqual([ADA_ONE, ADA_TWO, ADA_ONE].map(admits), [true, false, true]);
  clock.now = 1000;
  assert(!admits(ADA_ONE));
});

test("an accepted invitation admits only the life that invited", () => {
  const {session, admits} = inPrivate();
  session.invitations.accept({member: {snapshot: {id: ADA}}, life: ADA_ONE, deadline: 1000});
  assert.deepEqual([ADA_TWO, ADA_ONE].map(admits), [false, true]);
});

test("a member may come back after an outage, but not after leaving or a refusal", () => {
  const reasons = {timeout: true, unknown_service: true, left: false, kicked: false, replaced: false};
  for (const [reason, mayReturn] of Object.entries(reasons)) {
    const {tell, admits} = inPrivate();
    assert(admits(life));
    tell({type: "left", slot: 1, life, reason, acked: 0, due: 0});
    assert.equal(admits(life), mayReturn, reason);
  }
  const {signal, admits} = inPrivate();
  signal({type: "refuse"});
  assert(!admits(life));
  assert(!inPrivate("lobby").admits(life));
});

test("a missing member is asked to merge, unless it is refused", () => {
  for (const isRefused of [false, true]) {
    const {signal, attach, tell, sent} = inPrivate();
    if (isRefused) signal({type: "refuse"});
    attach();
    tell(JOINED);
    assert.deepEqual(sent("merge").flatMap(({lives}) => lives), isRefused ? [] : [life]);
  }
});

test("an invitation fails if the life that knocked cannot be merged", async () => {
  const {session, core, clock, tell, admits} = inPrivate();
  const inviting = session.invitations.expect({id: ADA}, 1, 1000);
  assert(admits(ADA_ONE));
  tell({type: "unmerged", slot: 1, life: ADA_TWO, reason: "busy", message: ""});
  tell({type: "unmerged", slot: 1, life: ADA_ONE, reason: "full", message: ""});
  clock.now = 1000;
  core.turn();
  await assert.rejects(inviting, {reason: "full"});
});

test("the example takes a move only with its mesh", () => {
  const parse = (request) => parseRequest(Buffer.from(JSON.stringify(request)));
  assert.equal(parse({move: MINA, mesh: "red"}).mesh, "red");
  for (const request of [{move: MINA}, {kick: MINA, mesh: "red"}, {sanctions: false}]) {
    assert.throws(() => parse(request), {reason: "invalid"});
  }
});
