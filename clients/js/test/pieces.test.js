// Needs no relay: node test/pieces.test.js

import assert from "node:assert/strict";
import {randomBytes} from "node:crypto";
import test from "node:test";
import {Writer, hex} from "../src/bytes.js";
import {MESSAGES, PIECES, fromRelay} from "../src/frames.js";
import {parsePiece} from "../src/unpack.js";
import {MINA, idOf, mina, other, types, withMina} from "./mina.js";
import {batch} from "./seat.js";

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
