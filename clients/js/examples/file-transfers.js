import {EightwayError} from "../src/index.js";
import {load, store} from "./disk.js";
import {failure} from "./errors.js";

/** The files that a peer sends, receives, shares and fetches while it goes on with all else. */
export class FileTransfers {
  /**
   * @param {import("../index").Session} session @param {string | undefined} folder
   * @param {(event: string, fields: object) => void} emit
   */
  constructor(session, folder, emit) {
    this.session = session;
    this.folder = folder;
    this.emit = emit;
    /** Each has a controller of its own: adding a listener to a shared signal scans the others. */
    this.running = new Map();
    this.isStopping = false;
    /** The shared files that are being fetched, or whose fetch could go better another time. */
    this.unfetched = 0;
    this.isWatchingReceipts = false;
  }

  /** @param {string} file @param {string} name @param {string} to */
  send(file, name, to) {
    this.start({to, name}, async (signal) => {
      await this.session.sendFile(await load(file), to, {name, signal});
      this.emit("file_sent", {to, name});
    });
  }

  /** @param {string} file @param {string} name */
  share(file, name) {
    this.start({to: null, name}, async (signal) => {
      const id = await this.session.share(await load(file), {name, signal});
      this.emit("shared", {name, message_id: id});
      this.watchReceipts();
    });
  }

  /** @param {import("../index").IncomingFile} file */
  receive(file) {
    this.start({from: file.sender.id, name: file.name}, async (signal) => {
      try {
        if (!this.folder) throw new EightwayError("declined", "the receiver takes no files");
        await this.save(file, null, signal);
      } catch (error) {
        file.decline(this.folder ? "the receiver cannot store it" : error.message);
        throw error;
      }
    });
  }

  /** @param {import("../index").SharedFile} file */
  fetch(file) {
    if (!this.folder) return;
    this.unfetched++;
    this.start({from: file.sender.id, name: file.name}, async (signal) => {
      try {
        await this.save(file, file.id, signal);
        this.unfetched--;
      } catch (error) {
        if (error.reason === "expired") this.unfetched--;
        if (!["cancelled", "declined"].includes(error.reason)) process.exitCode = 1;
        throw error;
      }
    });
  }

  /** It ends with the session. If it fails, so does whatever else needs the store, which is told. */
  async watchReceipts() {
    if (this.isWatchingReceipts) return;
    this.isWatchingReceipts = true;
    try {
      for await (const {fileID, reader, time} of this.session.receipts()) {
        this.emit("receipt", {message_id: fileID, from: reader.id, name: reader.name, time});
      }
    } catch (error) {
      this.isWatchingReceipts = false;
    }
  }

  /** Cancels them all, and any that come later. */
  stop() {
    this.isStopping = true;
    for (const controller of this.running.values()) controller.abort();
  }

  async finish() {
    while (this.running.size > 0) await Promise.all(this.running.keys());
  }

  /**
   * @param {import("../index").IncomingFile | import("../index").SharedFile} file
   * @param {string | null} id @param {AbortSignal} signal
   */
  async save(file, id, signal) {
    const {sender: {id: from}, name, size} = file;
    const path = await store(file, this.folder, signal);
    this.emit("file", {from, name, size, path, message_id: id});
  }

  /**
   * @param {{name: string, to?: string | null, from?: string}} fields Those of its `file_failed`.
   * @param {(signal: AbortSignal) => Promise<void>} work
   */
  start(fields, work) {
    const controller = new AbortController();
    if (this.isStopping) controller.abort();
    const transfer = work(controller.signal).catch((error) => {
      this.emit("file_failed", {...fields, ...failure(error)});
      if ("to" in fields) process.exitCode = 1;
    });
    this.running.set(transfer, controller);
    transfer.then(() => this.running.delete(transfer));
  }
}
