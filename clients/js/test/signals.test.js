// Needs no relay: node test/signals.test.js

import assert from "node:assert/strict";
import fs from "node:fs";
import {tmpdir} from "node:os";
import test from "node:test";
import {setImmediate as settled} from "node:timers/promises";
import {Writer, utf8} from "../src/bytes.js";
import {SIGNALS} from "../src/frames.js";
import {parseSignal} from "../src/unpack.js";
import {MINA, idOf, mina, other, types, withMina} from "./mina.js";
import {batch, life} from "./seat.js";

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
