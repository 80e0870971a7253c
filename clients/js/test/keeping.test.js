// Keeping, with the test in the place of the box.

import assert from "node:assert/strict";
import test from "node:test";
import {Writer, utf8} from "../src/bytes.js";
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
const stream = (frames) => Buffer.concat(frames.map((frame) => historyFrames.frame(frame)));

function atBox() {
  const seat = seated();
  const stateFeatures = () => seat.core.handle({type: "features", features: KEEPING});
  stateFeatures();
  seat.sent();
  const sent = (type) => seat.sent().find((frame) => frame.type === type);
  return {
    ...seat, api: makeSession(seat.session, "00".repeat(16)), sent, allSent: seat.sent,
    answer: ({id}, ...frames) => seat.core.handle({type: "data", id, part: stream(frames)}),
    failOver() {
      seat.failOver(member);
      stateFeatures();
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
  assert.equal(api.history({after: whole}).cursor, whole);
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
  const offer = encoded(file, {size: 4, digest: sha256(utf8("good")), name: "notes"});
  const history = api.history();
  answer(sent("read"), entry(1, [offer], {...FOR_SESSION, kind: FILE}));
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
