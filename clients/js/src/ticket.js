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
