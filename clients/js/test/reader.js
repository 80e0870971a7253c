// A worker that joins a session and reads numbered messages. It posts their numbers at the end.

import {parentPort, workerData} from "node:worker_threads";
import {Peer} from "../src/index.js";
import {next, options} from "./support.js";

async function read({path, count}) {
  const session = await (await Peer.create({name: "reader"})).join(path, options);
  const numbers = [];
  while (numbers.length < count) {
    numbers.push(parseInt((await next(session, "message")).message.text));
  }
  await session.leave();
  parentPort.postMessage(numbers);
}

read(workerData);
