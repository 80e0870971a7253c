// A role's rates, with the test in the place of the relay.

import assert from "node:assert/strict";
import test from "node:test";
import {EMPTY} from "../src/bytes.js";
import {PACING, PASSES} from "../src/features.js";
import {FLOW} from "../src/limits.js";
import {unpack} from "../src/unpack.js";
import {FREE, messagesIn, pause, withRights} from "./rights.js";
import {member} from "./seat.js";
import "./support.js";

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
