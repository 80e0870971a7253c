// Reads what a box keeps, as an app would, and gives it the shape of reports.

import {HistoryReader} from "../../../clients/js/src/history-reader.js";
import {messageID} from "../../../clients/js/src/records.js";
import {sharedFile} from "../../../clients/js/src/shared-files.js";
import {base64} from "./observer.js";

// A file may be fetched in another session than the one that listed it. That takes its record,
// which an app is not shown.
/** @type {WeakMap<object, Map<string, object>>} By a client's uplink, and then by ID. */
const files = new WeakMap();
const {next} = HistoryReader.prototype;
HistoryReader.prototype.next = function () {
  const item = next.call(this);
  if (item && item.record && item.record.file) {
    if (!files.has(this.uplink)) files.set(this.uplink, new Map());
    files.get(this.uplink).set(messageID(item.record, 0), item.record);
  }
  return item;
};

/** @param {import("../../../clients/js/index").HistoryItem} item */
export function keptFields({type, message, change, file}) {
  if (file) return {item: type, name: file.id, topic: ""};
  if (!message && !change) return {item: type};
  const {id, key = id, topic, data} = message || change;
  return {item: type, name: key, topic, ...(data && {bytes: base64(data)})};
}

/** @param {import("../../../clients/js/src/session-core.js").SessionCore} core @param {string} id */
export async function fetchWhole(core, id) {
  const record = files.get(core.uplink).get(id);
  const pieces = [];
  await sharedFile(core, record, record.file).save({write: (piece) => pieces.push(piece), close() {}});
  return {bytes: base64(Buffer.concat(pieces))};
}
