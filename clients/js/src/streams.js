import {EMPTY, bytesOf} from "./bytes.js";
import {EightwayError} from "./error.js";

export const cancelled = () => new EightwayError("cancelled", "it was cancelled");

/**
 * @param {import("./transfer.js").Outgoing} transfer
 * @returns {import("../index").OutgoingStream}
 */
export function outgoingStream(transfer) {
  let last = Promise.resolve();
  /**
   * Calls keep their order even if the app does not await each.
   * @param {() => unknown} step
   */
  function inTurn(step) {
    const done = last.then(step).then(() => {});
    last = done.catch(() => {});
    return done;
  }
  return {
    write: (data) => inTurn(() => transfer.write(bytesOf(data))),
    close: () => inTurn(() => transfer.end(EMPTY)),
    cancel: () => transfer.cancel(cancelled()),
  };
}

/**
 * @param {import("./transfer.js").Incoming} transfer
 * @returns {import("../index").IncomingStream}
 */
export function incomingStream(transfer) {
  return {
    sender: transfer.peer.member.snapshot,
    name: transfer.name,
    cancel: () => transfer.cancel(cancelled()),
    decline: (message = "the stream was declined") =>
      transfer.cancel(new EightwayError("declined", message)),
    async *[Symbol.asyncIterator]() {
      try {
        for (let piece; (piece = await transfer.read()); ) yield piece;
      } finally {
        transfer.cancel(cancelled());
      }
    },
  };
}
