// The streams of what a box keeps, as an app sees them.

import {textOf} from "./bytes.js";
import {Cursor} from "./cursor.js";
import {invalid} from "./error.js";
import {HistoryReader, READ_KEYS, READ_MESSAGES, READ_RECEIPTS} from "./history-reader.js";
import {QUERY_LAST, QUERY_TOPICS} from "./limits.js";
import {checkTopic} from "./names.js";
import {VALUE, isKeyed} from "./notes.js";
import {messageID} from "./records.js";
import {sharedFile} from "./shared-files.js";
import {Message} from "./unpack.js";

/**
 * @typedef {import("./records.js").KeptRecord} KeptRecord
 * @typedef {import("./session-core.js").SessionCore} SessionCore
 */

/**
 * Gives what `take` does, until the reader is closed or its session is left.
 * @template Item
 * @param {HistoryReader} reader @param {() => Item | null} take Null if there is nothing yet.
 */
export async function* follow(reader, take) {
  while (true) {
    const item = take();
    if (item) yield item;
    else if (!reader.isOver) await reader.change.wait();
    else if (reader.failure && reader.failure.reason !== "left") throw reader.failure;
    else return;
  }
}

/**
 * @param {string} topic @param {string} key @param {KeptRecord | null} record
 * @returns {import("../index").StateChange}
 */
export function stateChange(topic, key, record) {
  const data = record && record.note.kind === VALUE ? record.messages[0].slice() : null;
  return {
    topic, key, data, sender: record && record.sender, time: record && record.time,
    get text() {
      return data && textOf(data);
    },
  };
}

/**
 * @param {SessionCore} core @param {import("./history-reader.js").Item | null} item
 * @returns {import("../index").HistoryItem | null}
 */
function historyItem(core, item) {
  if (!item || item.type !== "message") return item;
  const {record, index} = item;
  const {sender, topic, note, file, forgotten, messages, time} = record;
  if (forgotten !== null) return {type: "forgotten", id: forgotten, sender, time};
  if (isKeyed(note)) return {type: "state", change: stateChange(topic, note.key, record)};
  if (file) return {type: "file", file: sharedFile(core, record, file)};
  const message = new Message(sender, topic, messages[index].slice(), messageID(record, index));
  return {type: "message", message: Object.assign(message, {time})};
}

/**
 * @param {SessionCore} core @param {import("../index").HistoryOptions} options
 * @returns {import("../index").History}
 */
export function history(core, {topics = null, last = null, after = null}) {
  if (topics !== null && !(Array.isArray(topics) && topics.length <= QUERY_TOPICS)) {
    throw invalid(`topics must be a list of at most ${QUERY_TOPICS}`);
  }
  if (last !== null && !(Number.isInteger(last) && last >= 0 && last <= QUERY_LAST)) {
    throw invalid(`last must be a whole number from 0 to ${QUERY_LAST}`);
  }
  const query = {
    kinds: READ_MESSAGES + READ_KEYS,
    topics: topics ? topics.map(checkTopic) : true,
    last,
  };
  // Null is what storage gives for a cursor that has not been saved yet.
  const cursor = after === null ? new Cursor() : Cursor.parse(after);
  cursor.bind(`${core.path.service}/${core.path.session}`, query.topics);
  const reader = core.store.start(new HistoryReader(core.store, query, cursor));
  return {
    get cursor() {
      return reader.cursor.toString();
    },
    close: () => reader.close(),
    [Symbol.asyncIterator]: () => follow(reader, () => historyItem(core, reader.next())),
  };
}

/** @param {SessionCore} core @returns {import("../index").Receipts} */
export function receipts({store}) {
  const reader =
    store.start(new HistoryReader(store, {kinds: READ_RECEIPTS, topics: true, last: null}));
  function take() {
    for (let item; (item = reader.next()); ) {
      if (item.type !== "message") continue;
      const {topic, sender, time} = item.record;
      return {fileID: topic, reader: sender, time};
    }
    return null;
  }
  return {close: () => reader.close(), [Symbol.asyncIterator]: () => follow(reader, take)};
}
