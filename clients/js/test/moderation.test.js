// Moderation, with the test in the place of the relay.

import assert from "node:assert/strict";
import test from "node:test";
import {parseRequest} from "../examples/requests.js";
import {Writer, hex, unhex, utf8} from "../src/bytes.js";
import {KEEPING} from "../src/features.js";
import {fromPeer, historyFrames} from "../src/frames.js";
import {FORGOTTEN, FOR_SESSION} from "../src/notes.js";
import {recordLayout} from "../src/records.js";
import {Batch} from "../src/send-window.js";
import {JOINED, MINA, TEACHER, first, withRights} from "./rights.js";
import {life, vectors} from "./seat.js";
import "./support.js";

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

test("the example takes a move only with its mesh", () => {
  const parse = (request) => parseRequest(Buffer.from(JSON.stringify(request)));
  assert.equal(parse({move: MINA, mesh: "red"}).mesh, "red");
  for (const request of [{move: MINA}, {kick: MINA, mesh: "red"}, {sanctions: false}]) {
    assert.throws(() => parse(request), {reason: "invalid"});
  }
});
