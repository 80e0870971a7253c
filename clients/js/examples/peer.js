#!/usr/bin/env node
// A peer with most flags and JSON lines of `eightway peer --json`, over WebSockets:
//
//   node --experimental-websocket peer.js chat-app --relay ws://localhost:7810/ws --name Mina
//
// For a self-signed certificate, name it in $NODE_EXTRA_CA_CERTS.

import {webcrypto} from "node:crypto";
import {Conversation} from "./conversation.js";
import {USAGE, parseFlags} from "./flags.js";
import {written} from "./output.js";

async function main() {
  let flags;
  try {
    flags = parseFlags();
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    process.exit(2);
  }
  if (flags.help) return console.log(USAGE);
  // Node.js 18 has WebCrypto, but not as a global.
  if (!globalThis.crypto) globalThis.crypto = webcrypto;
  process.stdout.on("error", () => process.exit(1));
  const conversation = new Conversation(flags);
  await conversation.run().catch((error) => conversation.giveUp(error));
  await written();
  // The input may still be open, and would keep the process alive.
  process.exit();
}

main();
