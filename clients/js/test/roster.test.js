// Needs no relay: node test/roster.test.js

import assert from "node:assert/strict";
import inspector from "node:inspector";
import test from "node:test";
import {utf8} from "../src/bytes.js";
import {batch, life, member, seated, vectors} from "./seat.js";
import "./support.js";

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
