import {webcrypto} from "node:crypto";
import {createRequire} from "node:module";
import {Peer} from "../src/index.js";

// Debian's Node.js 18 has neither as a global.
if (!globalThis.crypto) globalThis.crypto = webcrypto;
export const WebSocket = globalThis.WebSocket || createRequire("/usr/share/nodejs/")("./ws");

export const options = {relays: [process.env.RELAY], WebSocket};

/** Seats that many peers in a session of the test's own, and has them leave when it ends. */
export async function gather(context, count, path = `chat/${crypto.randomUUID()}`) {
  const seats = [];
  for (let number = 0; number < count; number++) {
    const peer = await Peer.create({name: `peer ${number}`});
    const session = await peer.join(path, options);
    context.after(() => session.leave({flush: false}));
    seats.push({id: peer.id, session});
  }
  for (const {session} of seats) {
    for (let met = 1; met < count; met++) await next(session, "joined");
  }
  return seats;
}

export async function next(session, type) {
  for await (const event of session.events) if (event.type === type) return event;
  throw new Error(`the events ended with no ${type}`);
}
