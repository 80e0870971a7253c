// Needs a relay with a patience of 1 s: RELAY=ws://localhost:7810/ws node test/relay.test.js

import assert from "node:assert/strict";
import {randomBytes} from "node:crypto";
import {once} from "node:events";
import {resolve} from "node:path";
import test from "node:test";
import {setTimeout as sleep} from "node:timers/promises";
import {Worker} from "node:worker_threads";
import {Peer} from "../src/index.js";
import {gather, next, options} from "./support.js";

test("a stream arrives whole, and holds up only its writer while unread", async (context) => {
  const [writer, reader] = await gather(context, 2);
  const bytes = randomBytes(6 << 20);
  const stream = writer.session.openStream("audio", reader.id);
  let isWritten = false;
  const written = stream.write(bytes).then(() => (isWritten = true));
  const closed = stream.close();
  const {stream: incoming} = await next(reader.session, "stream");
  await writer.session.send("meanwhile");
  assert.equal((await next(reader.session, "message")).message.text, "meanwhile");
  assert.equal(isWritten, false);

  const pieces = [];
  for await (const piece of incoming) pieces.push(piece);
  await Promise.all([written, closed]);
  assert.deepEqual([incoming.name, incoming.sender.id], ["audio", writer.id]);
  assert(Buffer.concat(pieces).equals(bytes));
});

test("a stream fails when its writer leaves", async (context) => {
  const [writer, reader] = await gather(context, 2);
  await writer.session.openStream("audio", reader.id).write("start");
  const pieces = (await next(reader.session, "stream")).stream[Symbol.asyncIterator]();
  assert.equal(String(Buffer.from((await pieces.next()).value)), "start");
  await writer.session.leave();
  await assert.rejects(pieces.next(), {reason: "left"});
});

test("a file is stored, declined, over the cap or cancelled, at both ends", async (context) => {
  const [sender, reader] = await gather(context, 2);
  const bytes = randomBytes(9 << 20);
  async function outcomes(content, answer, sending = {}) {
    const sent = sender.session.sendFile(new Blob([content]), reader.id, sending);
    const both = [sent, next(reader.session, "file").then(({file}) => answer(file))];
    return (
      await Promise.allSettled(both)).map(({value, reason}) => (reason ? reason.reason : value));
  }
  let progress;
  const [, blob] =
    await outcomes(bytes, (file) => file.blob(), {onProgress: (...p) => (progress = p)});
  assert(bytes.equals(Buffer.from(await blob.arrayBuffer())));
  assert.deepEqual(progress, [bytes.length, bytes.length]);
  assert.deepEqual(await outcomes("", async (file) => (await file.blob()).size), [undefined, 0]);
  assert.deepEqual(await outcomes(bytes, (file) => file.decline()), ["declined", undefined]);
  assert.deepEqual(
    await outcomes(bytes, (file) => file.blob({maxSize: 9})), ["declined", "declined"]);
  const full = {write: () => Promise.reject(new Error("the disk is full")), close() {}};
  assert.deepEqual(await outcomes(bytes, (file) => file.save(full)), ["file", "file"]);
  const stop = new AbortController();
  const cancel = (file) => file.blob({onProgress: () => stop.abort()});
  assert.deepEqual(
    await outcomes(bytes, cancel, {signal: stop.signal}), ["cancelled", "cancelled"]);
});

test("a peer that does not read holds the others up only for the patience", async (context) => {
  const [path, count] = [`chat/${crypto.randomUUID()}`, 300];
  const [sender, idler] = await gather(context, 2, path);
  // On the sender's thread, the healthy reader could be kept from acknowledging for the patience.
  const reader = new Worker(resolve(process.argv[1], "../reader.js"), {workerData: {path, count}});
  context.after(() => reader.terminate());
  const reading = once(reader, "message");
  await next(sender.session, "joined");
  const numbers = [...Array(count).keys()];
  for (const number of numbers) await sender.session.send(`${number}`.padEnd(60000));
  assert.deepEqual(await reading, [numbers]);
  assert.equal((await next(sender.session, "undelivered")).member.id, idler.id);
  assert.equal((await next(idler.session, "gap")).member.id, sender.id);
});

test("a peer whose timers never fire keeps its connection and acknowledges", async (context) => {
  const {setTimeout} = globalThis;
  const [sender, reader] = await gather(context, 2);
  // The client's own timers are all of a second or less.
  globalThis.setTimeout = (call, delay) => (delay > 1000 ? setTimeout(call, delay) : undefined);
  context.after(() => (globalThis.setTimeout = setTimeout));
  await sleep(12000);
  await sender.session.send("still here");
  await sender.session.flush();
  assert.equal((await reader.session.events.next()).value.type, "seated");
  assert.equal((await reader.session.events.next()).value.type, "message");
});

test("mistakes are errors with reasons, and nothing is sent", async (context) => {
  const [{session}] = await gather(context, 1);
  const peer = await Peer.create({name: "Mina"});
  await assert.rejects(session.send(new Uint8Array((4 << 20) + 1)), {reason: "too_large"});
  await assert.rejects(session.send("hi", {to: [peer.id]}), {reason: "unknown_peer"});
  await assert.rejects(session.send("hi", {to: null}), {reason: "invalid"});
  await assert.rejects(peer.join("chat/*private", options), {reason: "invalid"});
  await assert.rejects(
    peer.join("chat", {...options, key: `ewk1-${"0".repeat(64)}`}), {reason: "bad_key"});
  const nowhere = {...options, relays: ["ws://127.0.0.1:1/ws"], timeout: 200};
  await assert.rejects(peer.join("chat", nowhere), {reason: "unreachable"});
  assert.throws(() => peer.setInfo({_id: "x"}), {reason: "invalid"});
});
