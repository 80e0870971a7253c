// Keeping, with the test in the place of the box.

import assert from "node:assert/strict";
import test from "node:test";
import {FileTransfers} from "../examples/file-transfers.js";
import {Writer, hex, utf8} from "../src/bytes.js";
import {Cursor} from "../src/cursor.js";
import {EightwayError} from "../src/error.js";
import {KEEPING} from "../src/features.js";
import {file} from "../src/fields.js";
import {historyFrames} from "../src/frames.js";
import {FILE, FOR_SESSION, VALUE} from "../src/notes.js";
import {recordLayout} from "../src/records.js";
import {Batch} from "../src/send-window.js";
import {makeSession} from "../src/session.js";
import {sha256} from "../src/sha256.js";
import {batch, life, member, seated} from "./seat.js";

const LOG = Number.MAX_SAFE_INTEGER;
const CAUGHT_UP = {type: "caughtUp"};

const first = async (stream) => (await stream[Symbol.asyncIterator]().next()).value;

function encoded(field, value) {
  const to = new Writer();
  field.write(to, value);
  return to.written;
}

/** Mina's batch of that number. */
function entry(number, messages, note = FOR_SESSION, log = LOG) {
  const packed = new Batch({kind: 0, topic: "chat", audience: null});
  for (const message of messages) packed.append(typeof message === "string" ? utf8(message) : message);
  const record = encoded(recordLayout, {
    time: "00".repeat(8), entry: {log, stamp: LOG - 100 + number}, offset: 0, life, first: 1, number,
    name: "Mina", service: "chat", session: "lobby", mesh: "red", note, batch: packed.writer.written,
  });
  return {type: "entry", record};
}

const value = (number, key, text) => entry(number, [text], {kind: VALUE, key, version: number});
const NOTES = entry(
  1, [encoded(file, {size: 4, digest: sha256(utf8("good")), name: "notes"})], {...FOR_SESSION, kind: FILE});
const hexText = (text) => hex(new Writer().text(text).written);
const stream = (frames) => Buffer.concat(frames.map((frame) => historyFrames.frame(frame)));

function atBox() {
  const seat = seated();
  const stateFeatures = (features = KEEPING) => seat.core.handle({type: "features", features});
  stateFeatures();
  seat.sent();
  const sent = (type) => seat.sent().find((frame) => frame.type === type);
  return {
    ...seat, api: makeSession(seat.session, "00".repeat(16)), sent, allSent: seat.sent,
    answer: ({id}, ...frames) => seat.core.handle({type: "data", id, part: stream(frames)}),
    refuse: ({id}, reason = "not_kept") => seat.core.handle({type: "finished", id, reason, message: ""}),
    failOver(features) {
      seat.failOver(member);
      stateFeatures(features);
    },
  };
}

test("after a gap a state reads every key again, and tells only what differs", async () => {
  const {api, sent, allSent, answer} = atBox();
  const opening = api.state("chat");
  const read = sent("read");
  answer(read, value(1, "same", "1"), value(2, "gone", "2"), CAUGHT_UP);
  const state = await opening;
  assert.deepEqual([(await first(state.changes)).key, (await first(state.changes)).key], ["same", "gone"]);

  answer(read, {type: "gap", entry: {log: LOG, stamp: LOG}});
  const [stop, again] = allSent();
  assert.deepEqual([stop, again.started], [{type: "stop", id: read.id}, false]);
  answer(again, value(1, "same", "1"), value(4, "new", "4"));
  assert.deepEqual([...state.keys()], ["same", "gone"]);
  answer(again, CAUGHT_UP);
  const [gone, added] = [await first(state.changes), await first(state.changes)];
  assert.deepEqual([gone.key, gone.data, gone.sender, added.text], ["gone", null, null, "4"]);
  assert.deepEqual([...state.keys()], ["same", "new"]);
});

test("a cursor goes on in the middle of a batch, even from another log", async () => {
  const {api, sent, answer} = atBox();
  const history = api.history();
  answer(sent("read"), entry(1, ["a"]), entry(2, ["b", "c"]));
  await first(history);
  await first(history);

  const resumed = api.history({after: history.cursor});
  const read = sent("read");
  assert.deepEqual(read.positions, [{log: LOG, messages: LOG - 99, keys: 0}]);
  answer(read, entry(1, ["a"], FOR_SESSION, 7), entry(2, ["b", "c"], FOR_SESSION, 7));
  const {message} = await first(resumed);
  assert.deepEqual([message.text, message.id, message.time], ["c", `${life}-2-1`, null]);
});

test("a large record goes on from its bookmark after a failover", async () => {
  const {api, sent, answer, failOver} = atBox();
  const {record} = entry(1, ["large"]);
  const part = (offset, end) => ({
    type: "part", entry: {log: 7, stamp: 9},
    piece: {offset, total: record.length, part: record.subarray(offset, end)},
  });
  const reading = first(api.history());
  answer(sent("read"), part(0, 20));
  await new Promise(setTimeout);
  failOver();
  const read = sent("read");
  assert.deepEqual([read.entry, read.offset], [{log: 7, stamp: 9}, 20]);
  answer(read, part(20));
  assert.equal((await reading).message.text, "large");
});

test("malformed history fails its own stream, and nothing else", async () => {
  const {api, core, session, sent} = atBox();
  const good = stream([
    {type: "position", positions: [{log: 1, messages: 2, keys: 3}]}, entry(1, ["a", "b"]),
    value(2, "k", "v"), entry(3, ["not a file"], {...FOR_SESSION, kind: FILE}),
    {type: "skip", run: {life, first: 1, last: 2, count: 3}},
    {type: "part", entry: {log: 1, stamp: 1}, piece: {offset: 0, total: 9, part: utf8("half")}},
  ]);
  const reasons = new Set();
  for (let at = 0; at < good.length; at++) {
    for (const byte of [0, 2, 127, 255]) {
      const history = api.history();
      const {id} = sent("read");
      core.handle({type: "data", id, part: Uint8Array.from(good).fill(byte, at, at + 1)});
      setTimeout(history.close);
      try {
        while (await first(history));
      } catch (error) {
        reasons.add(error.reason);
      }
      api.history({after: history.cursor}).close();
    }
  }
  assert.deepEqual([[...reasons], session.isOpen], [["protocol"], true]);
});

test("a malformed cursor or option is refused", () => {
  const {api} = atBox();
  const whole = `ewc1-010101020301${life}010203`;
  assert.equal(Cursor.parse(whole).toString(), whole);
  const cut = Array.from(whole, (_, length) => whole.slice(0, length));
  for (const after of [...cut, 7, "ewc1-0000zz", "ewc2-000000", `ewc1-01${"ff".repeat(9)}`]) {
    assert.throws(() => api.history({after}), {reason: "invalid"}, String(after));
  }
  const topics = ["chat", [7], Array(65).fill("chat")].map((topics) => ({topics}));
  for (const options of [{last: -1}, {last: 0.5}, {last: 100001}, ...topics]) {
    assert.throws(() => api.history(options), {reason: "invalid"});
  }
});

test("a file with the wrong digest is not stored, and has no receipt", async () => {
  const {api, core, sent, answer} = atBox();
  const history = api.history();
  answer(sent("read"), NOTES);
  const saving = (await first(history)).file.save({write() {}, close: assert.fail});
  core.handle({type: "data", id: sent("fetch").id, part: utf8("evil")});
  await assert.rejects(saving, {reason: "damaged"});
  assert.equal(sent("note"), undefined);
});

test("a relay that is too old is sent no note, and each write is reported once", async () => {
  const {session, sent, events, failOver} = seated();
  const api = makeSession(session, "");
  await api.send("v", {key: "k"});
  const reading = first(api.history());
  const frames = sent();
  failOver(member);
  assert(![...frames, ...sent()].some(({type}) => type === "note" || type === "read"));
  await assert.rejects(reading, {reason: "unsupported"});
  assert.deepEqual(events().map(({type, error}) => [type, error.reason]), [["notKept", "unsupported"]]);
});

test("only a reliable message in a named session has an ID", () => {
  const {core, deliver, events} = seated();
  deliver(batch, 0);
  deliver(batch, 1);
  assert.deepEqual(
    events().map(({message}) => message.id), [null, null, `${life}-1-0`, `${life}-1-1`]);

  const path = {service: "chat", session: "*private", mesh: ""};
  const {slot, receiver} = core.join(path, "02".repeat(8), {lineage: "01".repeat(8), number: 2});
  core.handle({...member, slot, session: "*private"});
  core.handle({type: "joined", slot, mesh: "red"});
  core.handle({type: "open", lane: 5, slot, life, floor: 0, first: true});
  core.handle({type: "deliver", lane: 5, number: 1, batch});
  let event;
  while ((event = receiver.nextEvent()).type !== "message");
  assert.equal(event.message.id, null);
});

for (const [cause, waking] of [["not_kept", "clock"], ["not_kept", "joined"], ["unsupported", "joined"]]) {
  test(`reads and fetches rest after ${cause}, until ${waking}`, async () => {
    const {api, core, sent, allSent, answer, refuse, failOver} = atBox();
    const requests = () => allSent().filter(({type}) => type === "read" || type === "fetch");
    const [history, opening] = [api.history(), api.state("chat")];
    const reads = requests();
    answer(reads[0], NOTES);
    answer(reads[1], CAUGHT_UP);
    const [state, {file}] = [await opening, await first(history)];
    const saving = file.save({write() {}, close() {}});
    if (cause === "not_kept") for (const request of [...reads, sent("fetch")]) refuse(request);
    else failOver(0);
    const results = Promise.all([first(history), first(state.changes), saving]);
    assert.deepEqual(requests(), []);

    if (waking === "joined") failOver();
    else core.handle({type: "clock", version: 1});
    const again = requests();
    assert.deepEqual(again.map(({type}) => type), ["read", "read", "fetch"]);
    answer(again[0], entry(2, ["b"]));
    answer(again[1], value(3, "k", "v"));
    core.handle({type: "data", id: again[2].id, part: utf8("good")});
    const [{message}, change] = await results;
    assert.deepEqual([message.text, change.text], ["b", "v"]);
  });
}

test("a new read, a share and a fetch of an expired file do not rest", async () => {
  const {api, sent, answer, refuse} = atBox();
  const reading = first(api.history());
  refuse(sent("read"));
  await assert.rejects(reading, {reason: "not_kept"});

  const sharing = api.share(new Blob([]));
  await new Promise(setTimeout);
  refuse(sent("share"));
  await assert.rejects(sharing, {reason: "not_kept"});

  const history = api.history();
  answer(sent("read"), NOTES);
  const fetching = (await first(history)).file.blob();
  refuse(sent("fetch"), "expired");
  await assert.rejects(fetching, {reason: "expired"});
});

test("a cursor keeps its tail, or its lack of one", () => {
  for (const reach of ["00", "01", "020201620161"]) {
    const whole = `ewc1-010105060700${hexText("chat/lobby")}${reach}`;
    assert.equal(Cursor.parse(whole).toString(), whole);
    assert.throws(() => Cursor.parse(whole.slice(0, -2)), {reason: "invalid"});
  }
  assert.equal(Cursor.parse("ewc1-000000").toString(), "ewc1-000000");
});

test("a cursor is for one session and one set of topics", () => {
  const {api, core} = atBox();
  const path = {service: "chat", session: "caf\u00e9", mesh: "red"};
  const ours = makeSession(core.join(path, "02".repeat(8), {lineage: "01".repeat(8), number: 2}), "");
  const [bare, name] = ["ewc1-000000", hexText("chat/caf\u00e9")];
  const [whole, some] = [ours.history().cursor, ours.history({topics: ["a", "b"]}).cursor];
  assert.deepEqual([whole, some], [`${bare}${name}01`, `${bare}${name}020201610162`]);
  assert.equal(ours.history({after: bare}).cursor, whole);
  ours.history({topics: ["b", "a", "b"], after: some});
  ours.history({after: `${bare}${hexText("chat/cafe\u0301")}01`});
  const misuses = [[api, null, whole], [ours, [], whole], [ours, null, some], [ours, ["a"], some]];
  for (const [session, topics, after] of misuses) {
    assert.throws(
      () => session.history({topics, after}), {reason: "invalid", message: /chat\/caf\u00e9.*one session/});
  }
});

test("a history's options may be null", () => {
  const {api, sent} = atBox();
  api.history({topics: null, last: null, after: null});
  const {topics, last} = sent("read");
  assert.deepEqual([topics, last], [true, 0]);
});

test("the example moves its cursor past only an expired file, and fails unless it gave up", async () => {
  const outcomes = [];
  for (const reason of ["expired", "damaged", "cancelled", "declined"]) {
    const transfers = new FileTransfers(null, "inbox", () => {});
    transfers.save = () => Promise.reject(new EightwayError(reason, ""));
    const before = process.exitCode;
    process.exitCode = 0;
    transfers.fetch({sender: {}, name: "notes"});
    await transfers.finish();
    outcomes.push([transfers.unfetched, process.exitCode]);
    process.exitCode = before;
  }
  assert.deepEqual(outcomes, [[0, 1], [1, 1], [1, 0], [1, 0]]);
});
