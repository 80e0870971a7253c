import {follow, stateChange} from "./history.js";
import {checkKey} from "./names.js";
import {StateReader} from "./state-reader.js";

/** @typedef {import("../index").SharedState} SharedState */

/**
 * Resolves once it has every key. Values are given out as copies, so the app cannot alter the map.
 * @param {import("../index").Session} session @param {import("./store-client.js").StoreClient} store
 * @param {string} topic
 * @returns {Promise<SharedState>}
 */
export async function sharedState(session, store, topic) {
  const reader = store.start(new StateReader(store, topic));
  while (!reader.isReady && !reader.isOver) await reader.change.wait();
  if (reader.failure) throw reader.failure;
  const {values} = reader;

  /** @type {SharedState} */
  const state = {
    get size() {
      return values.size;
    },
    has: (key) => values.has(key),
    get(key) {
      const record = values.get(key);
      return record && record.messages[0].slice();
    },
    keys: () => values.keys(),
    *values() {
      for (const {messages} of values.values()) yield messages[0].slice();
    },
    *entries() {
      for (const [key, {messages}] of values) yield [key, messages[0].slice()];
    },
    [Symbol.iterator]: () => state.entries(),
    forEach(visit, self) {
      for (const [key, value] of state) visit.call(self, value, key, state);
    },

    get changes() {
      return follow(reader, () => {
        const change = reader.nextChange();
        return change && stateChange(topic, change.key, change.record);
      });
    },
    // A key that is missing by mistake must be an error, and not make a plain message.
    set: async (key, data) => session.send(data, {topic, key: checkKey(key)}),
    remove: (key) => session.remove(key, {topic}),
    close: () => reader.close(),
  };
  return state;
}
