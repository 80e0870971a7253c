import {Queue} from "./queue.js";

/**
 * @typedef {import("../index").SessionEvent
 *   | {type: "invitation", invitation: import("./invitations.js").ReceivedInvitation}} Event
 * @typedef {{member: import("./roster-entry.js").RosterEntry, number: number}} Mark
 *   What to acknowledge once an item is accepted.
 * @typedef {{events: Iterator<Event>, cost: number, mark: Mark | null}} Item
 */

/**
 * The events that the app has not read yet. Batches stay packed until it does.
 *
 * Only the front of the queue is accepted, that is, acknowledged. So a slow reader acknowledges at
 * the pace that it reads, instead of in bursts between which it would look stuck.
 */
export class Inbox {
  /** @param {number} ahead How much to accept unread. @param {(mark: Mark) => void} onAccept */
  constructor(ahead, onAccept) {
    this.ahead = ahead;
    this.onAccept = onAccept;
    /** @type {Queue<Item>} */
    this.items = new Queue();
    this.cost = 0;
    this.acceptedCount = 0;
    this.acceptedCost = 0;
  }

  get isAllAccepted() {
    return this.acceptedCount === this.items.length;
  }

  /** @param {Item} item */
  append(item) {
    this.items.push(item);
    this.cost += item.cost;
    this.accept(this.ahead);
  }

  /** @param {number} limit How much may be accepted and unread. */
  accept(limit) {
    while (!this.isAllAccepted && this.acceptedCost < limit) {
      const {cost, mark} = this.items.at(this.acceptedCount++);
      this.acceptedCost += cost;
      if (mark) this.onAccept(mark);
    }
  }

  /** @returns {Event | null} */
  next() {
    while (this.items.length > 0) {
      const {done, value} = this.items.at(0).events.next();
      if (!done) return value;
      const {cost} = this.items.shift();
      this.cost -= cost;
      this.acceptedCost -= cost;
      this.acceptedCount--;
      this.accept(this.ahead);
    }
    return null;
  }
}
