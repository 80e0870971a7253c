/**
 * Items by a key, in the order that they were added.
 * @template Item
 */
export class Groups {
  constructor() {
    /** @type {Map<string | null, Set<Item>>} */
    this.groups = new Map();
  }

  /** @param {string | null} key */
  get(key) {
    return [...(this.groups.get(key) || [])];
  }

  /** @param {string | null} key Null leaves it out. @param {Item} item */
  add(key, item) {
    if (key !== null) this.groups.set(key, (this.groups.get(key) || new Set()).add(item));
  }

  /** @param {string | null} key @param {Item} item */
  delete(key, item) {
    const group = this.groups.get(key);
    if (group && group.delete(item) && group.size === 0) this.groups.delete(key);
  }
}
