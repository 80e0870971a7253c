// Needs a relay that keeps files and the topics chat and board:
// RELAY=ws://localhost:7810/ws node test/keeping-relay.test.js

import assert from "node:assert/strict";
import {randomBytes} from "node:crypto";
import test from "node:test";
import {Peer} from "../src/index.js";
import {gather, next, options} from "./support.js";

const first = async (stream) => (await stream[Symbol.asyncIterator]().next()).value;
const texts = (state) => [...state].map(([key, value]) => `${key}=${Buffer.from(value)}`);

async function untilCaughtUp(history) {
  const items = [];
  for await (const item of history) {
    if (item.type === "caughtUp") break;
    items.push(item);
  }
  return items;
}

test("a history has only the topics asked for, and a second loop goes on", async (context) => {
  const [{session}] = await gather(context, 1);
  for (const topic of ["chat", "board"]) await session.send(`old ${topic}`, {topic});
  await session.flush();
  const history = session.history({topics: ["board"]});
  assert.deepEqual((await untilCaughtUp(history)).map(({message}) => message.text), ["old board"]);
  for (const topic of ["chat", "board"]) await session.send(`new ${topic}`, {topic});
  assert.equal((await first(history)).message.text, "new board");
  await session.leave();
  assert.equal(await first(history), undefined);
});

test("a state has every key at once, and then follows the changes", async (context) => {
  const [writer, reader] = await gather(context, 2);
  const ours = await writer.session.state("board");
  await Promise.all([ours.set("a", "0"), ours.set("a", "1"), ours.set("b", "2")]);
  await writer.session.send("elsewhere", {topic: "chat", key: "c"});
  await writer.session.flush();

  const state = await reader.session.state("board");
  state.get("a").fill(0);
  assert.deepEqual([texts(state), state.size, state.has("c")], [["a=1", "b=2"], 2, false]);
  assert.deepEqual([(await first(state.changes)).text, (await first(state.changes)).text], ["1", "2"]);
  await ours.remove("a");
  const {key, data, sender} = await first(state.changes);
  assert.deepEqual([key, data, sender.id, texts(state)], ["a", null, writer.id, ["b=2"]]);
  await assert.rejects(ours.set(undefined, "v"), {reason: "invalid"});
});

test("closing a stream ends its loop and frees its request", async (context) => {
  const [{session}] = await gather(context, 1);
  const openers = [() => session.history(), () => session.receipts(), () => session.state()];
  for (const open of openers) {
    // Each batch is asked for by the time that the state after it is ready. 256 may be open.
    for (let round = 0; round < 3; round++) {
      const streams = await Promise.all(Array.from({length: 100}, open));
      (await session.state()).close();
      const [stream] = streams;
      if (stream.cursor) await untilCaughtUp(stream);
      const waiting = first(stream.changes || stream);
      for (const each of streams) each.close();
      assert.equal(await waiting, undefined);
    }
  }
});

test("a shared file is fetched, over the cap or cancelled, and only the first has a receipt", async (context) => {
  const [sender, reader] = await gather(context, 2);
  const bytes = randomBytes(3 << 20);
  const stop = new AbortController();
  const cancelling = {signal: stop.signal, onProgress: (done) => done > 0 && stop.abort()};
  await assert.rejects(sender.session.share(new Blob([bytes]), cancelling), {reason: "cancelled"});
  let progress;
  const id = await sender.session.share(
    new Blob([bytes]), {name: "notes", onProgress: (...p) => (progress = p)});
  assert.deepEqual(progress, [bytes.length, bytes.length]);

  const [{file}, ...others] = await untilCaughtUp(reader.session.history());
  assert.deepEqual([file.id, file.name, others], [id, "notes", []]);
  await assert.rejects(file.blob({maxSize: 9}), {reason: "declined"});
  await assert.rejects(file.blob({signal: stop.signal}), {reason: "cancelled"});
  const full = {write: () => Promise.reject(new Error("the disk is full")), close() {}};
  await assert.rejects(file.save(full), {reason: "file"});
  assert(bytes.equals(Buffer.from(await (await file.blob()).arrayBuffer())));
  const receipt = await first(sender.session.receipts());
  assert.deepEqual([receipt.fileID, receipt.reader.id], [id, reader.id]);
});

test("a key that is not kept fails one flush, and a private session keeps nothing", async (context) => {
  const [{session}] = await gather(context, 1);
  await session.send("v", {topic: "other", key: "k"});
  await assert.rejects(session.flush(), {reason: "not_kept"});
  assert.equal((await next(session, "notKept")).count, 1);
  await session.flush();

  const secret = await (await Peer.create({name: "Mina"})).startSession("chat", options);
  context.after(() => secret.leave());
  const attempts =
    [secret.remove("k"), secret.state(), secret.share(new Blob(["x"])), first(secret.history())];
  await Promise.all(attempts.map((attempt) => assert.rejects(attempt, {reason: "not_kept"})));
});
