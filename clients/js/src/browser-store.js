import {EightwayError} from "./error.js";

/** @template Result @param {IDBRequest<Result>} request @returns {Promise<Result>} */
const result = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

/** @param {IDBTransaction} transaction */
function abort(transaction) {
  try {
    transaction.abort();
  } catch (error) {
    // It has begun to commit, which needs nothing more of the page.
  }
}

/**
 * Runs one transaction on a table of IndexedDB, and gives the result of the request that `act`
 * returns, once all is stored.
 * @param {string} name Of the database, which has that one table.
 * @param {(table: IDBObjectStore) => IDBRequest} act
 * @returns {Promise<any>}
 */
export async function inBrowserStore(name, act) {
  if (typeof indexedDB === "undefined") {
    throw new EightwayError("unsupported", "there is no IndexedDB here to keep things in");
  }
  let database;
  const done = new AbortController();
  try {
    const opening = indexedDB.open(name, 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore("items");
    database = await result(opening);
    const transaction = database.transaction("items", "readwrite");
    // WebKit keeps a page for the Back button with its transaction open, and the next would wait for ever.
    addEventListener("pagehide", ({persisted}) => persisted && abort(transaction), {signal: done.signal});
    const request = act(transaction.objectStore("items"));
    await new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
    return request.result;
  } catch (error) {
    throw new EightwayError("file", `the browser's storage failed: ${Object(error).message}`);
  } finally {
    done.abort();
    if (database) database.close();
  }
}
