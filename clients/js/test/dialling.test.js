// Needs no relay: node test/dialling.test.js

import assert from "node:assert/strict";
import test from "node:test";
import {setImmediate as settled} from "node:timers/promises";
import {EMPTY} from "../src/bytes.js";
import {fromPeer, fromRelay} from "../src/frames.js";
import {Identity} from "../src/index.js";
import {ServiceClient} from "../src/service-client.js";
import "./support.js";

const ANSWERS = {
  hello: {type: "challenge", version: 1, nonce: new Uint8Array(32), needsKey: false},
  proof: {type: "welcome", keyProof: EMPTY, meshSize: 8, grace: 30000},
  attach: {type: "joined", slot: 1, mesh: "red"},
};
const UNSERVED = {type: "close", reason: "unknown_service", message: "no", mayRetry: false};
const PING = Uint8Array.of(0, 0, 0, 1, 0x45);

/**
 * Joins in simulated time, and gives the outcome and when it came. Each relay takes `open` ms to
 * open and `trip` ms to answer, and answers all frames but the one named `ignored`. It
 * refuses connections before `downUntil`, and peers before `closedUntil`. `dials` gets the time of each attempt.
 */
async function join(relays, timeout = 10000, dials = []) {
  let now = 0;
  const due = [];
  /** The sockets whose clients are busy with WebCrypto, for which time has to wait. */
  const thinking = new Set();
  const after = (delay, action) => due.push({at: now + delay, action});
  class WebSocket {
    constructor(url) {
      Object.assign(this, {bufferedAmount: 0}, relays[new URL(url).host.slice(1)]);
      dials.push(now);
      if (now < this.downUntil) after(100, () => this.onerror());
      else after(this.open, () => this.prompt(() => this.onopen()));
    }

    prompt(action) {
      if (this.isClosed) return;
      thinking.add(this);
      action();
    }

    send(bytes) {
      const {type} = fromPeer.decode(bytes.subarray(4));
      thinking.delete(this);
      if (type === "attach") this.keepAlive();
      if (!ANSWERS[type] || type === this.ignored) return;
      const frame = now < this.closedUntil ? UNSERVED : ANSWERS[type];
      const answer = () => this.onmessage({data: fromRelay.frame(frame)});
      after(this.trip, type === "attach" ? answer : () => this.prompt(answer));
    }

    keepAlive() {
      after(Math.max(2000, this.trip), () => {
        this.onmessage({data: PING});
        this.keepAlive();
      });
    }

    close() {
      this.isClosed = true;
      thinking.delete(this);
    }
  }
  const credentials = {service: "chat", keyPair: (await Identity.create()).keyPair, key: null};
  const urls = relays.map((_, number) => `ws://r${number}/ws`);
  const info = {source: 0, version: 0, pairs: []};
  const client = new ServiceClient("Jun", info, credentials, urls, WebSocket, () => {});
  client.clock.now = () => now;
  let outcome = null;
  client.join({service: "chat", session: "lobby", mesh: ""}, null, timeout)
    .then(() => (outcome = "seated"), ({reason}) => (outcome = reason));
  for (; now < 60000; now += 100) {
    for (const {at, action} of [...due]) if (at === now) action();
    do await settled();
    while (thinking.size > 0);
    client.turn();
    await settled();
    if (outcome) break;
  }
  const {roundTrip} = client.core.uplink;
  client.close();
  return {outcome, at: now, roundTrip};
}

const near = {open: 100, trip: 100};
const dead = {open: Infinity};

test("a join outlasts its timeout while a distant relay answers each step", async () => {
  assert.deepEqual(
    await join([{open: 9000, trip: 3000}]), {outcome: "seated", at: 18000, roundTrip: 3000});
});

test("a WebSocket may take four of the longest round trips to open", async () => {
  assert.equal((await join([{open: 12000, trip: 3000}], 13000)).at, 21000);
});

test("a dead address costs a second, and a join with no other ends on time", async () => {
  assert.equal((await join([dead, near])).at, 1400);
  assert.deepEqual(await join([dead]), {outcome: "unreachable", at: 10000, roundTrip: 0});
});

test("a relay that is down is dialled ever more rarely, and found within 5 s of its return", async () => {
  const dials = [];
  const {outcome, at} = await join([{...near, downUntil: 45000}], 55000, dials);
  assert.equal(outcome, "seated");
  assert(at <= 50500 && dials[2] <= 1300 && dials.length <= 18, `${dials}`);
});

test("a relay that refused is asked again while another is merely down", async () => {
  const refusing = {...near, closedUntil: 5000};
  assert.equal((await join([refusing, {...near, downUntil: Infinity}], 30000)).outcome, "seated");
  assert.equal((await join([refusing], 30000)).outcome, "unknown_service");
});

for (const ignored of ["hello", "proof", "attach"]) {
  test(`relays that never answer ${ignored} do not keep a join going for ever`, async () => {
    const {outcome, at} = await join([{...near, ignored}, {...near, ignored}]);
    assert.equal(outcome, "unreachable");
    assert(at < 12000, `it took ${at} ms`);
  });
}
