// What the page keeps in the browser. It works without, if the browser allows none.

import {inBrowserStore} from "./eightway/browser-store.js";

/** With the version of the format. */
const PREFIX = "eightway-page-1:";
const FILES = "eightway-page-1-files";
const LARGEST_BUFFER = 100e6;

/** @param {string} name @returns {any} Null if there is none. */
export function load(name) {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + name) || "null");
  } catch (error) {
    return null;
  }
}

/** @param {string} name @param {unknown} value @returns {boolean} Whether it was kept. */
export function save(name, value) {
  try {
    localStorage.setItem(PREFIX + name, JSON.stringify(value));
    return true;
  } catch (error) {
    return false;
  }
}

/** @param {string} name @param {() => void} action Called when another page changes that. */
export function watch(name, action) {
  // A page that is kept for the Back button is told of no change.
  let before = "";
  addEventListener("pagehide", () => { before = JSON.stringify(load(name)); });
  addEventListener("pageshow", ({persisted}) => persisted && before !== JSON.stringify(load(name)) && action());
  addEventListener("storage", ({key}) => (key === null || key === PREFIX + name) && action());
}

/** @returns {string | undefined} */
const owner = () => Object(load("person")).identity;

/**
 * It does nothing if the device has passed to someone else by the time that it runs.
 * @param {(table: IDBObjectStore) => IDBRequest} act @param {string | undefined} person
 */
const inFiles = (act, person = owner()) =>
  inBrowserStore(FILES, (table) => (owner() === person ? act(table) : table.get(""))).catch(() => undefined);

export async function eraseAll() {
  if (load("person")) {
    for (const key of Object.keys(localStorage)) if (key.startsWith(PREFIX)) localStorage.removeItem(key);
  }
  await inFiles((table) => table.clear());
}

/** The files of one session, by ID. */
export class FileShelf {
  /** @param {string} home @param {"received" | "shared"} kind */
  constructor(home, kind) {
    this.prefix = [home, kind];
  }

  /** @param {string} id @returns {Promise<Blob | undefined>} */
  async get(id) {
    const stored = await inFiles((table) => table.get([...this.prefix, id]));
    return stored && new Blob([stored], {type: "application/octet-stream"});
  }

  /** @param {string} id @param {Blob} blob Resolves to whether it was kept. */
  async put(id, blob) {
    const person = owner();
    /** @param {Blob | ArrayBuffer} value */
    const store = async (value) =>
      undefined !== await inFiles((table) => table.put(value, [...this.prefix, id]), person);
    // WebKit stores no Blob in a private tab.
    return await store(blob) || (blob.size <= LARGEST_BUFFER && store(await blob.arrayBuffer()));
  }

  /** @param {(id: string) => boolean} isWanted */
  prune(isWanted) {
    return inFiles((table) => {
      const listing = table.getAllKeys(IDBKeyRange.bound(this.prefix, [...this.prefix, []]));
      listing.onsuccess = () => {
        for (const key of listing.result) if (!isWanted(Object(key)[2])) table.delete(key);
      };
      return listing;
    });
  }
}
