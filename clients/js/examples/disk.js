// Files on the disk, as the sinks and Blobs that the module takes.

import {randomUUID} from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import {EightwayError} from "../src/index.js";

const {O_APPEND, O_CREAT, O_EXCL, O_NONBLOCK, O_RDONLY, O_WRONLY} = fs.constants;

const replaced = () =>
  new EightwayError("file", "the file was moved, deleted or replaced during the transfer");
const isSameFile = (a, b) => a.dev === b.dev && a.ino === b.ino;
let lastUse = Promise.resolve();

/** Opens a file only while `work` runs, and one at a time, however many transfers there are. */
function withFile(file, flags, work) {
  const use = lastUse.then(async () => {
    // Without O_NONBLOCK, a pipe that has taken the file's place would hold up every transfer.
    const handle = await fs.promises.open(file, flags | O_NONBLOCK);
    try {
      return await work(handle, await handle.stat({bigint: true}));
    } finally {
      await handle.close();
    }
  });
  lastUse = use.then(() => {}, () => {});
  return use;
}

/** Like `withFile`, but fails unless it is still the file that `first` describes. */
function reopen(file, flags, first, work) {
  return withFile(file, flags, (handle, status) => {
    if (!isSameFile(status, first)) throw replaced();
    return work(handle, status);
  }).catch((error) => Promise.reject(error.code === "ENOENT" ? replaced() : error));
}

/** Stores a file under a safe form of its name that overwrites nothing, and returns the path. */
export async function store(file, folder, signal) {
  const last = file.name.split(/[/\\]/).filter(Boolean).pop() || "";
  const safe = last.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069<>:"|?*]/gu, "_")
    .replace(/^[-. ]+/, "");
  const [, whole, ending = ""] = /^(.*?)(\.[^.]{0,11})?$/su.exec(safe);
  const letters = [...whole].slice(0, 190);
  while (Buffer.byteLength(letters.join("")) > 190) letters.pop();
  const stem = letters.join("") || "file";

  const part = path.join(folder, `.${randomUUID()}.part`);
  let draft, target;
  // A file that waits for its turn has nothing on the disk.
  function write(bytes) {
    if (draft) return reopen(part, O_WRONLY | O_APPEND, draft, (handle) => handle.writeFile(bytes));
    return withFile(part, O_WRONLY | O_CREAT | O_EXCL, (handle, status) => {
      draft = status;
      return handle.writeFile(bytes);
    });
  }
  async function close() {
    if (!draft) await write("");
    for (let number = 1; ; number++) {
      target = path.join(folder, `${stem}${number > 1 ? ` (${number})` : ""}${ending}`);
      try {
        return fs.linkSync(part, target);
      } catch (error) {
        if (error.code !== "EEXIST") throw error;
      }
    }
  }
  try {
    await file.save({write, close}, {signal});
  } finally {
    fs.rmSync(part, {force: true});
  }
  return target;
}

/** As much of a Blob as `sendFile` uses. It reads nothing until a slice is asked for. */
export async function load(file) {
  if (!fs.statSync(file).isFile()) throw new Error(`${file} is not a file`);
  const absolute = path.resolve(file);
  const first = await withFile(absolute, O_RDONLY, (handle, status) => status);
  const size = Number(first.size);
  const read = (start, end) => reopen(absolute, O_RDONLY, first, async (handle, status) => {
    if (status.size !== first.size || status.mtimeNs !== first.mtimeNs) {
      throw new EightwayError("file", "the file changed while it was being sent");
    }
    const bytes = new Uint8Array(Math.min(end, size) - start);
    for (let at = 0; at < bytes.length; ) {
      const {bytesRead} = await handle.read(bytes, at, bytes.length - at, start + at);
      if (bytesRead === 0) throw new EightwayError("file", "the file shrank while it was sent");
      at += bytesRead;
    }
    return bytes.buffer;
  });
  return {size, slice: (start, end) => ({arrayBuffer: () => read(start, end)})};
}
