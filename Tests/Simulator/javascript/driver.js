// Runs JavaScript clients for the simulator. DriverProtocol.swift describes what the two exchange.

import {createInterface} from "node:readline";
import {Guest} from "./guest.js";

/** @type {Map<number, Guest>} */
const guests = new Map();
/** @type {unknown[]} */
const uncaught = [];
process.on("unhandledRejection", (error) => uncaught.push(error));

/** @param {{client: number, isFirst: boolean, backlog: number, calls: object[]}} request */
async function answer({client, isFirst, backlog, calls}) {
  if (isFirst) guests.clear();
  if (!guests.has(client)) guests.set(client, new Guest(calls.shift()));
  const reports = await guests.get(client).run(calls, backlog);
  if (uncaught.length > 0) throw uncaught.splice(0)[0];
  return reports;
}

async function serve() {
  for await (const line of createInterface({input: process.stdin})) {
    const reports =
      await answer(JSON.parse(line)).catch((error) => [{kind: "error", message: error.stack}]);
    process.stdout.write(`${JSON.stringify(reports)}\n`);
  }
}

serve();
