// Needs no relay: node test/pacing.test.js

import assert from "node:assert/strict";
import test from "node:test";
import {CongestionWindow} from "../src/congestion-window.js";
import {fromPeer} from "../src/frames.js";
import {FLOW} from "../src/limits.js";
import {MINA, other, paced, types, withMina} from "./mina.js";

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
