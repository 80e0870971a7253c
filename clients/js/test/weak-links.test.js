// Needs no relay: node test/weak-links.test.js

import assert from "node:assert/strict";
import {randomBytes} from "node:crypto";
import fs from "node:fs";
import {tmpdir} from "node:os";
import test from "node:test";
import {setImmediate as settled} from "node:timers/promises";
import {Writer, hex, utf8} from "../src/bytes.js";
import {CongestionWindow} from "../src/congestion-window.js";
import {OWN_FEATURES, PACING} from "../src/features.js";
import {MESSAGES, PIECES, SIGNALS, fromPeer, fromRelay} from "../src/frames.js";
import {FLOW} from "../src/limits.js";
import {makeSession} from "../src/session.js";
import {parsePiece, parseSignal, unpack} from "../src/unpack.js";
import {batch, life, member, seated, vectors} from "./seat.js";

const MINA = vectors["peer-id"];
const mina = {...member, features: OWN_FEATURES};
const other = (number, features = OWN_FEATURES) =>
  ({...member, life: `${number}`.padStart(32, "0") + "00".repeat(8), mesh: `${number}`, features});
const idOf = ({life}) => life.slice(0, 32);

/** A seated core, with Mina a client of this version. */
function withMina(limits = {}) {
  const seat = seated({...FLOW, ...limits});
  const {core, clock, session, sent, events} = seat;
  const relay = (type, fields) => core.handle({type, slot: 1, life, ...fields});
  const batches = () => sent().filter(({type}) => type === "send").map((frame) => {
    const {kind, messages} = unpack(frame.batch);
    return {...frame, kind, messages: [...messages]};
  });
  const signalled = () => batches().filter(({kind}) => kind === SIGNALS)
    .flatMap(({messages}) => messages.map(parseSignal));
  async function pass(seconds) {
    for (let count = 0; count < seconds; count++) {
      clock.now += 1000;
      core.turn();
      await settled();
    }
  }
  const told = () => events().map(({type, message}) => (message ? message.text : type));
  core.handle(mina);
  sent();
  return {...seat, api: makeSession(session), relay, batches, signalled, pass, told};
}

/** The same, behind a relay that paces, which has echoed the first mark after that long. */
function paced(roundTrip = 0) {
  const seat = withMina();
  seat.relay("features", {features: PACING});
  const [{number}] = seat.sent();
  seat.clock.now += roundTrip;
  seat.relay("echo", {number});
  return seat;
}

const types = (frames) => frames.map(({type}) => type).join(" ");

// Pacing

test("a mark is echoed ahead of any batch, with no time passing and no room", () => {
  const {api, relay, sent} = paced();
  for (let count = 0; count < 50; count++) api.send(new Uint8Array(1000), {topic: `${count}`});
  relay("mark", {number: 7});
  assert.match(types(sent()), /^track echo send/);
  relay("mark", {number: 8});
  assert.deepEqual(sent(), [{type: "echo", number: 8}]);
});

test("a relay without pacing gets no marks, and all that waits", () => {
  const {api, relay, sent} = withMina();
  relay("features", {features: 6});
  for (let count = 0; count < 50; count++) api.send(new Uint8Array(1000), {topic: `${count}`});
  assert.equal(types(sent()), `track${" send".repeat(50)}`);
});

test("batches wait for echoes without polling, and an echo of no mark frees nothing", () => {
  const {core, api, relay, sent} = paced();
  for (let count = 0; count < 50; count++) api.send(new Uint8Array(1000), {topic: `${count}`});
  const {number} = sent().filter(({type}) => type === "mark").pop();
  assert(number < 6000);
  assert.equal(core.deadline, 1500);
  relay("echo", {number: number + 1});
  assert.deepEqual(sent(), []);
  relay("echo", {number});
  assert.match(types(sent()), /send/);
});

test("a large frame follows a mark of its own, which shows the empty path's round trip", () => {
  const {api, sent} = paced();
  api.send(new Uint8Array(60000));
  assert.equal(types(sent()), "mark track send mark");
});

for (const [rate, roundTrip] of [[8000, 600], [125000, 2000], [6000000, 20]]) {
  test(`${rate} bytes a second over ${roundTrip} ms are filled, behind a short queue`, () => {
    const {core, clock, session, relay, sent} = paced(roundTrip);
    const size = Math.max(1000, rate / 100);
    const [start, end] = [20, 30].map((trips) => trips * Math.max(roundTrip, 100));
    const answers = [];
    let [free, carried, longestWait, count] = [0, 0, 0, 0];
    for (; clock.now < end; clock.now += 5) {
      while (answers.length > 0 && answers[0].at <= clock.now) {
        const {type, number} = answers.shift();
        relay(type === "mark" ? "echo" : "confirm", {number});
      }
      while (session.sender.window.cost < 2 << 20) {
        session.sendQueue.send(new Uint8Array(size), `${count++ % 2}`, "session", true);
      }
      core.heard();
      for (const frame of sent()) {
        const {length} = fromPeer.frame(frame);
        if (clock.now > start) longestWait = Math.max(longestWait, free - clock.now);
        free = Math.max(free, clock.now) + (1000 * length) / rate;
        if (free > start && free < end) carried += length;
        if ("number" in frame) answers.push({...frame, at: free + roundTrip});
      }
    }
    assert(carried > (0.9 * rate * (end - start)) / 1000, `it carried ${carried} bytes`);
    assert(longestWait < 2 * roundTrip + 500, `a frame waited ${longestWait} ms`);
  });
}

test("a late answer does not shrink the congestion window", () => {
  const window = new CongestionWindow(FLOW);
  window.send(100000, 0);
  window.arrive(100000, 100);
  const {size} = window;
  window.send(100000, 100);
  window.arrive(100000, 600);
  assert.deepEqual([window.roundTrip, window.size >= size], [100, true]);
});

test("a path that becomes longer is measured again, and filled", () => {
  const window = new CongestionWindow(FLOW);
  const arrivals = [];
  for (let now = 0, free = 0; now < 60000; now += 10) {
    while (arrivals.length > 0 && arrivals[0].at <= now) window.arrive(arrivals.shift().count, now);
    while (window.hasRoom) {
      const count = window.piece;
      free = Math.max(free, now) + count / 100;
      arrivals.push({count, at: free + (now < 5000 ? 20 : 600)});
      window.send(count, now);
    }
  }
  assert(window.size >= 100 * 600, `the window is ${window.size} bytes`);
});

test("the window of a transfer grows over two of the longest hops", () => {
  const window = new CongestionWindow(FLOW);
  window.share(1, 1 << 20);
  for (let now = 0; now < 60000; now += 6200) {
    const {size} = window;
    window.send(size, now);
    window.arrive(size, now + 6200);
  }
  assert.equal(window.size, 1 << 20);
});

test("leaving writes what waits, without waiting for echoes", () => {
  const {api, sent} = paced();
  for (let count = 0; count < 50; count++) api.send(new Uint8Array(1000), {topic: `${count}`});
  api.send("last", {reliable: false});
  api.leave({flush: false});
  const frames = sent().filter(({type}) => type !== "mark");
  assert.equal(types(frames), `track${" send".repeat(51)} leave`);
});

test("the relay may be silent for 6 s and four round trips, of 3 s at most", () => {
  const unpaced = withMina();
  unpaced.transport.roundTrip = 500;
  const cases = [[paced(), 6000], [paced(2000), 14000], [paced(5000), 18000], [unpaced, 8000]];
  for (const [{core, clock}, limit] of cases) {
    core.heard();
    clock.now += limit - 1;
    assert.equal(core.isRelaySilent, false);
    clock.now += 1;
    assert.equal(core.isRelaySilent, true);
  }
});

// Unreliable messages

/** A paced core that has no room, and a way to give it some and see what it then sends. */
function congested() {
  const seat = paced();
  seat.api.send(new Uint8Array(60000));
  const {number} = seat.sent().pop();
  function drain() {
    seat.relay("echo", {number});
    return seat.batches().map(({messages}) => String(Buffer.from(messages[0])));
  }
  return {...seat, drain};
}

test("an unreliable message waits briefly for room, and is shed once it is late", () => {
  const {api, clock, batches, drain} = congested();
  api.send("stale", {reliable: false});
  clock.now += 200;
  api.send("fresh", {reliable: false});
  assert.deepEqual([batches(), api.shedCount], [[], 0]);
  clock.now += 100;
  assert.deepEqual([drain(), api.shedCount], [["fresh"], 1]);
});

test("an unreliable message that waits never reaches the next holder of a ref", () => {
  const {core, api, relay, drain} = congested();
  api.send("for Mina", {reliable: false, to: [MINA]});
  relay("left", {reason: "left", acked: 0, due: 0});
  core.handle(other(1));
  assert.deepEqual(drain(), []);
});

test("only so many unreliable messages wait, and none outlasts the connection", () => {
  const {core, api} = congested();
  for (let count = 0; count < 7; count++) api.send(new Uint8Array(60000), {reliable: false});
  assert.equal(api.shedCount, 2);
  core.detach(null);
  assert.equal(api.shedCount, 7);
});

test("a large unreliable message goes in slices, and the rest is shed once it is late", () => {
  for (const pause of [0, 2000]) {
    const {api, clock, relay, sent} = paced();
    api.send(new Uint8Array(100000), {reliable: false});
    let last;
    for (let round = 0; round < 100; round++) {
      const frames = sent();
      clock.now += pause;
      for (const {type, number, piece} of frames) {
        if (type === "mark") relay("echo", {number});
        if (type === "slice") last = piece;
      }
    }
    const isWhole = last.offset + last.part.length === last.total;
    assert.deepEqual([isWhole, api.shedCount], pause ? [false, 1] : [true, 0]);
  }
});

// Slices, pieces and releases

test("slices make up a batch, reliable and unreliable apart, and end with their lane", () => {
  const {relay, told} = withMina();
  const slice = (number, offset, end) => relay("slice",
    {lane: 4, number, piece: {offset, total: batch.length, part: batch.subarray(offset, end)}});
  for (const cut of [[1, 0, 3], [0, 0, 5], [1, 3], [0, 5], [2, 0, 3]]) slice(...cut);
  assert.deepEqual(told(), ["hi", "한", "hi", "한"]);
  relay("open", {lane: 4, floor: 0, first: true});
  slice(2, 3);
  assert.deepEqual(told(), []);
});

test("a slice that is empty, or outside its whole, or of too large a batch is a violation", () => {
  for (const [offset, total, part] of [[0, 5, ""], [4, 5, "ab"], [0, 4195329, "a"]]) {
    const frame = new Writer().byte(0x66).uint(4).uint(1).uint(offset).uint(total).text(part);
    assert.throws(() => fromRelay.decode(frame.written), {reason: "protocol"});
  }
});

test("a large message goes in pieces, whole to an older client, and is undelivered once", () => {
  const {core, api, relay, batches, events} = withMina();
  const message = randomBytes(70000);
  core.handle(other(1, 1));
  api.send(message);
  const all = batches();
  assert.deepEqual(all.map(({kind, audience}) => [kind, audience]),
    [...Array(5).fill([PIECES, [0]]), [MESSAGES, [1]]]);
  const parts = all.slice(0, 5).map(({messages}) => parsePiece(messages[0]).part);
  assert(Buffer.concat(parts).equals(message) && message.equals(all[5].messages[0]));
  relay("left", {reason: "timeout", acked: 2, due: 0});
  assert.equal(events().find(({type}) => type === "undelivered").count, 1);
});

test("pieces that overfill the window are written as confirmations make room", () => {
  const {api, relay, batches} = withMina({window: 50000});
  api.send(new Uint8Array(100000));
  assert.deepEqual(batches().map(({number}) => number), [1, 2, 3]);
  relay("confirm", {number: 2});
  assert.deepEqual(batches().map(({number}) => number), [4, 5]);
});

/** A batch with a piece of "abcdef". */
const pieceOf = (offset, end) => new Writer().uint(PIECES).text("")
  .bytes(new Writer().uint(offset).uint(6).text("abcdef".slice(offset, end)).written).written;

test("pieces are acknowledged as they come, and make one message across connections", () => {
  const {relay, deliver, sent, failOver, told} = withMina();
  deliver(pieceOf(0, 2));
  assert.deepEqual(sent(), [{type: "ack", lane: 4, number: 1}]);
  failOver(mina);
  relay("open", {lane: 4, floor: 0, first: true});
  deliver(pieceOf(0, 2), 1);
  deliver(pieceOf(2, 6));
  assert.deepEqual(told(), ["abcdef"]);
});

test("an unfinished message is dropped on a gap, and on a piece that does not follow on", () => {
  const {relay, deliver, told} = withMina();
  for (const cut of [[0, 2], [4, 6], [2, 6], [0, 2]]) deliver(pieceOf(...cut));
  relay("open", {lane: 4, floor: 9, first: false});
  deliver(pieceOf(2, 6), 10);
  assert.deepEqual(told(), ["gap"]);
});

test("16 senders that went may finish their messages, and one more has a gap", () => {
  const {core, relay, deliver, told} = withMina();
  const senders = Array.from({length: 17}, (_, number) => other(number));
  function visit(sender, piece, number) {
    core.handle(sender);
    relay("open", {life: sender.life, lane: 4, floor: 0, first: true});
    deliver(piece, number);
    relay("left", {life: sender.life, reason: "timeout", acked: 0, due: 0});
    return told().join(" ");
  }
  for (const sender of senders) visit(sender, pieceOf(0, 2), 1);
  assert.equal(visit(senders[0], pieceOf(2, 6), 2), "joined gap left");
  assert.equal(visit(senders[1], pieceOf(2, 6), 2), "joined abcdef left");
});

test("a released batch frees its room, is delivered, and is sent again as a placeholder", () => {
  const {core, api, relay, batches, failOver, told} = withMina({window: 50000});
  const slow = other(1);
  core.handle(slow);
  api.send("slow", {to: [idOf(slow)]});
  for (const topic of "ab") api.send(new Uint8Array(30000), {topic, to: [MINA]});
  assert.equal(batches().length, 2);
  relay("release", {number: 2});
  assert.equal(batches().length, 1);
  assert.throws(() => relay("release", {number: 4}), {reason: "protocol"});
  failOver(mina, slow);
  const [, placeholder] = batches();
  assert.deepEqual([placeholder.audience, hex(placeholder.batch)], [[], "010000"]);
  relay("release", {number: 3});
  relay("left", {reason: "left", acked: 0, due: 0});
  assert.deepEqual(told(), ["joined", "left"]);
});

test("batches that the relay still holds are not written again, but for placeholders", () => {
  const {core, api, relay, sent, attach} = withMina();
  const slow = other(1);
  core.handle(slow);
  api.send("slow", {to: [idOf(slow)]});
  for (const topic of "abc") api.send("text", {topic, to: [MINA]});
  sent();
  relay("release", {number: 2});
  attach();
  for (const record of [mina, slow]) core.handle(record);
  relay("joined", {mesh: "red", firstHeld: 1, lastHeld: 3});
  assert.match(types(sent()), /track reuse send reuse send$/);
});

// Signals

/** Mina has had a stream's `open` but not its `data`, and has been given up for another's sake. */
async function givenUp(record = mina) {
  const seat = withMina({window: 50000});
  const {core, api, relay, sent} = seat;
  const [healthy, {life}] = [other(1), record];
  for (const each of [healthy, record]) core.handle(each);
  const stream = api.openStream("audio", idOf(record));
  sent();
  await stream.write("data");
  api.send(new Uint8Array(30000), {to: [idOf(record)]});
  sent();
  relay("confirm", {number: 1});
  relay("stuck", {life, stuck: true, acked: 1});
  api.send(new Uint8Array(30000), {to: [idOf(healthy)]});
  assert.equal(sent().find(({type}) => type === "track").floor, 3);
  relay("confirm", {number: 3});
  return {...seat, stream, recover: () => relay("stuck", {life, stuck: false, acked: 3})};
}

test("a stream to a peer that is given up pauses, and goes on from its position", async () => {
  const {stream, signalled, recover} = await givenUp();
  await stream.close();
  assert.deepEqual(signalled(), []);
  recover();
  const again = signalled();
  assert.deepEqual([types(again), again[0].position], ["resume data end", 1]);
});

test("a stream to an older client that is given up fails", async () => {
  const {stream} = await givenUp(other(2, 1));
  await assert.rejects(stream.write("more"), {reason: "undelivered"});
});

test("a flush waits for signals that are held, and then for their new batches", async () => {
  const {api, relay, sent, recover} = await givenUp();
  let isOver = false;
  sent();
  api.flush().catch(() => (isOver = true));
  const isOverAfter = async (step) => {
    step();
    sent();
    await settled();
    return isOver;
  };
  assert.equal(await isOverAfter(() => relay("confirm", {number: 4})), false);
  assert.equal(await isOverAfter(recover), false);
  assert.equal(await isOverAfter(() => relay("confirm", {number: 5})), true);
});

test("a flush drops held signals after the grace, and the peer learns of the loss", async () => {
  const {api, stream, relay, sent, pass, signalled, recover} = await givenUp();
  sent();
  relay("confirm", {number: 4});
  const flush = api.flush().catch(({reason}) => reason);
  await pass(30);
  assert.equal(await Promise.race([flush, "waiting"]), "undelivered");
  await assert.rejects(stream.write("more"), {reason: "undelivered"});
  recover();
  assert.deepEqual(signalled(), [{type: "resume", position: 3}]);
});

/** Mina has written "a" to a stream, after a signal of a later version: three signals in all. */
function reading() {
  const seat = withMina();
  seat.signal({type: "open", id: 1, size: 0, name: ""});
  seat.deliver(new Writer().uint(SIGNALS).text("").bytes(Uint8Array.of(99)).written);
  const data = (text) => seat.signal({type: "data", id: 1, bytes: utf8(text)});
  data("a");
  const [{stream}] = seat.events();
  async function content() {
    seat.signal({type: "end", id: 1, digest: utf8("")});
    let text = "";
    for await (const piece of stream) text += Buffer.from(piece);
    return text;
  }
  return {...seat, data, content};
}

test("a stream outlasts a gap, and signals that come again are skipped", async () => {
  const {relay, deliver, signal, data, content} = reading();
  relay("open", {lane: 4, floor: 4, first: false});
  deliver(batch);
  signal({type: "resume", position: 2});
  for (const text of "ab") data(text);
  assert.equal(await content(), "ab");
});

test("a stream fails if signals are lost for good, or its writer has forgotten it", async () => {
  const [lost, forgotten] = [reading(), reading()];
  lost.signal({type: "resume", position: 4});
  await assert.rejects(lost.content(), {reason: "undelivered"});
  forgotten.relay("open", {lane: 4, floor: 3, first: true});
  await assert.rejects(forgotten.content(), {reason: "undelivered"});
});

// Streams and files

const bytesIn = (signals) => signals.reduce((sum, {bytes = []}) => sum + bytes.length, 0);

test("a stream starts small, grows with credits, and takes half of the room at most", async () => {
  const {api, clock, relay, signal, batches} = withMina({window: 400000});
  api.openStream("", MINA).write(new Uint8Array(4 << 20));
  const flights = [];
  for (let received = 0; flights.length < 12; ) {
    await settled();
    const all = batches();
    flights.push(bytesIn(all.flatMap(({messages}) => messages.map(parseSignal))));
    clock.now += 100;
    relay("confirm", {number: all.pop().number});
    signal({type: "credit", id: 1, received: (received += flights.at(-1)), limit: 4 << 20});
  }
  assert.deepEqual([flights[0], flights.at(-1)], [3600, 150000]);
});

test("a file that is sent says what it waits for, and when it moves again", async () => {
  const {core, api, signal, failOver, pass} = withMina({offeredFiles: 1});
  const waits = [];
  const blob = {size: 5, slice: () => ({arrayBuffer: async () => new ArrayBuffer(5)})};
  api.sendFile(blob, MINA).catch(() => {});
  const sending = api.sendFile(blob, MINA, {onWait: (wait) => waits.push(wait)});
  await pass(2);
  assert.deepEqual(waits, []);
  for (const [step, expected] of [
    [() => {}, ["turn"]],
    [() => signal({type: "reject", id: 1, reason: "declined", message: ""}), ["acceptance"]],
    [() => signal({type: "credit", id: 2, received: 0, limit: 99}), [null, "network"]],
    [() => core.detach(null), ["relay"]],
    [() => failOver({...mina, away: true}), ["peer"]],
    [() => core.handle(mina), ["network"]],
    [() => signal({type: "credit", id: 2, received: 5, limit: 99}), [null, "receiver"]],
    [() => signal({type: "done", id: 2}), [null]],
  ]) {
    step();
    core.handle({type: "open", lane: 4, slot: 1, life, floor: 0, first: true});
    await pass(4);
    assert.deepEqual(waits.splice(0), expected);
  }
  await sending;
});

test("a file that is received says what it waits for, from when it is accepted", async () => {
  const {signal, events, pass} = withMina({acceptedFiles: 1});
  const waits = [];
  for (const id of [1, 2]) signal({type: "open", id, size: 9, name: ""});
  await pass(9);
  events().forEach(({file}, index) =>
    file.blob({onWait: (wait) => waits.push(`${index + 1} ${wait}`)}).catch(() => {}));
  await pass(2);
  assert.deepEqual(waits, []);
  await pass(1);
  signal({type: "data", id: 1, bytes: utf8("a")});
  await settled();
  signal({type: "abort", id: 1, reason: "cancelled", message: ""});
  await pass(3);
  assert.deepEqual(waits, ["1 network", "2 turn", "1 null", "2 null", "2 network"]);
});

test("a file is not said to wait between the bursts of a long path", async () => {
  const {transport, signal, events, pass} = withMina();
  const waits = [];
  transport.roundTrip = 3000;
  signal({type: "open", id: 1, size: 9, name: ""});
  events()[0].file.blob({onWait: (wait) => waits.push(wait)});
  await pass(8);
  assert.deepEqual(waits, []);
  await pass(1);
  assert.deepEqual(waits, ["network"]);
});

async function assertFailsAsChanged(blob) {
  const {api, signal, signalled} = withMina();
  const sending = api.sendFile(blob, MINA);
  signal({type: "credit", id: 1, received: 0, limit: 99});
  await assert.rejects(sending, {reason: "file", message: /changed/});
  const {type, reason, message} = signalled().pop();
  assert.deepEqual([type, reason, /changed/.test(message)], ["abort", "file", true]);
}

test("a file that changes while it is sent says so at both ends", {skip: !fs.openAsBlob},
  async (context) => {
    const folder = fs.mkdtempSync(`${tmpdir()}/eightway-`);
    context.after(() => fs.rmSync(folder, {recursive: true}));
    fs.writeFileSync(`${folder}/notes`, "draft");
    const blob = await fs.openAsBlob(`${folder}/notes`);
    fs.writeFileSync(`${folder}/notes`, "final text");
    await assertFailsAsChanged(blob);
  });

test("a Blob that gives less than its size has changed too", () =>
  assertFailsAsChanged({size: 5, slice: () => ({arrayBuffer: async () => new ArrayBuffer(4)})}));
