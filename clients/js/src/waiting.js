/** A promise that is settled from outside. */
export class Ticket {
  constructor() {
    /** @type {(error?: Error) => void} */
    this.settle = () => {};
    /** @type {Promise<void>} */
    this.promise = new Promise((resolve, reject) => {
      this.settle = (error) => (error ? reject(error) : resolve());
    });
  }
}

/** Wakes whoever waits for something to change. */
export class Bell {
  constructor() {
    /** @type {Ticket | null} */
    this.ticket = null;
  }

  wait() {
    if (!this.ticket) this.ticket = new Ticket();
    return this.ticket.promise;
  }

  ring() {
    if (this.ticket) this.ticket.settle();
    this.ticket = null;
  }
}
