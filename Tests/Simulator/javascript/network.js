import {Socket} from "../../../clients/js/src/socket.js";
import {base64, failure} from "./observer.js";

/**
 * The client's own `Socket`, over a connection that the simulation has made and shaken hands on.
 * @param {number} number @param {import("./observer.js").Observer} observer
 * @param {(error: Error) => void} onLoss
 */
export function simulatedSocket(number, observer, onLoss) {
  class SimulatedWebSocket {
    constructor() {
      this.readyState = this.OPEN = 1;
      this.bufferedAmount = 0;
    }

    /** @param {Uint8Array} bytes */
    send(bytes) {
      this.bufferedAmount += bytes.length;
      observer.report("write", {number, bytes: base64(bytes)});
    }

    close() {
      observer.report("lost", {number});
    }
  }
  const socket = new Socket("ws://relay/ws", SimulatedWebSocket);
  socket.socket.onopen();
  socket.onLoss = (error) => {
    observer.report("lost", {number, mayRetry: socket.mayRetry, ...failure(error)});
    onLoss(error);
  };
  return socket;
}
