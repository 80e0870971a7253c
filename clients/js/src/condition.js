import {Ticket} from "./ticket.js";

/** Wakes whoever waits for something to change. */
export class Condition {
  constructor() {
    /** @type {Ticket | null} */
    this.ticket = null;
  }

  wait() {
    if (!this.ticket) this.ticket = new Ticket();
    return this.ticket.promise;
  }

  wakeWaiters() {
    if (this.ticket) this.ticket.settle();
    this.ticket = null;
  }
}
