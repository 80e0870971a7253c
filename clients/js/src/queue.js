/**
 * First in, first out. An array's `shift` copies it all once it is large.
 * @template Item
 */
export class Queue {
  constructor() {
    /** @type {(Item | undefined)[]} */
    this.items = [];
    this.head = 0;
  }

  get length() {
    return this.items.length - this.head;
  }

  /** @param {number} index Below `length`. */
  at(index) {
    return /** @type {Item} */ (this.items[this.head + index]);
  }

  /** @param {number} index Below `length`. @param {Item} item */
  set(index, item) {
    this.items[this.head + index] = item;
  }

  /** @param {Item} item */
  push(item) {
    this.items.push(item);
  }

  /** It must not be empty. */
  shift() {
    const item = this.at(0);
    this.items[this.head++] = undefined;
    if (2 * this.head >= this.items.length) {
      this.items = this.items.slice(this.head);
      this.head = 0;
    }
    return item;
  }

  *[Symbol.iterator]() {
    for (let index = 0; index < this.length; index++) yield this.at(index);
  }
}
