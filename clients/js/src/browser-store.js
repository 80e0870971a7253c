import {EightwayError} from "./error.js";

/** @template Result @param {IDBRequest<Result>} request @returns {Promise<Result>} */
const result = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

/**
 * WebKit keeps a page for the Back button with its transactions open, and the next page would wait
 * for them for ever. So one is given up then, and this resolves to false once the page is back.
 * @param {IDBTransaction} transaction @returns {Promise<boolean>}
 */
const completion = (transaction) => new Promise((resolve, reject) => {
  /** @param {PageTransitionEvent} event */
  function putAway({persisted}) {
    if (!persisted) return;
    try {
      transaction.abort();
    } catch (error) {
      // It has begun to commit, which needs nothing more of the page.
      return;
    }
    transaction.onabort = null;
    removeEventListener("pagehide", putAway);
    addEventListener("pageshow", () => resolve(false), {once: true});
  }
  addEventListener("pagehide", putAway);
  for (const end of ["complete", "abort"]) {
    transaction.addEventListener(end, () => removeEventListener("pagehide", putAway));
  }
  transaction.oncomplete = () => resolve(true);
  transaction.onabort = () => reject(transaction.error);
});

/**
 * Runs one transaction on a table of IndexedDB, and gives the result of the request that `act`
 * returns, once all is stored.
 * @param {string} name Of the database, which has that one table.
 * @param {(table: IDBObjectStore) => IDBRequest} act It is called again if the page was left meanwhile.
 * @returns {Promise<any>}
 */
export async function inBrowserStore(name, act) {
  if (typeof indexedDB === "undefined") {
    throw new EightwayError("unsupported", "there is no IndexedDB here to keep things in");
  }
  let database;
  try {
    const opening = indexedDB.open(name, 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore("items");
    database = await result(opening);
    for (;;) {
      const transaction = database.transaction("items", "readwrite");
      const request = act(transaction.objectStore("items"));
      if (await completion(transaction)) return request.result;
    }
  } catch (error) {
    throw new EightwayError("file", `the browser's storage failed: ${Object(error).message}`);
  } finally {
    if (database) database.close();
  }
}
