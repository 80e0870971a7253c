// Needs no relay: node test/files.test.js

import assert from "node:assert/strict";
import test from "node:test";
import {utf8} from "../src/bytes.js";
import {sendFile} from "../src/files.js";
import {EightwayError} from "../src/index.js";
import {FLOW} from "../src/limits.js";
import {parseSignal, unpack} from "../src/unpack.js";
import {filled, life, seated, vectors} from "./seat.js";
import "./support.js";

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
