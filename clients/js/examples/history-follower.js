import fs from "node:fs";
import {invalid} from "./errors.js";
import {content, drained, messageFields, roleFields, written} from "./output.js";

const SAVE_INTERVAL = 250;

/** Shows a session's history, fetches the files of others, and keeps its cursor in a file. */
export class HistoryFollower {
  /** @param {import("./conversation.js").Conversation} conversation */
  constructor(conversation) {
    const {session, flags: {last, cursor: file}} = conversation;
    this.conversation = conversation;
    this.file = file;
    this.saved = (file && fs.existsSync(file) && fs.readFileSync(file, "utf8").trim()) || null;
    try {
      this.history = session.history({last, after: this.saved});
    } catch (error) {
      throw invalid(`${file}: ${error.message}`);
    }
    // So a bad path is found before anything is read.
    if (file) this.write(this.history.cursor);
    /** It also resolves if the history ends first. */
    this.caughtUp = new Promise((resolve) => (this.onCaughtUp = resolve));
  }

  /** Resolves when the session has been left. */
  async follow() {
    const {conversation} = this;
    const save = () => this.saveCursor().catch((error) => conversation.giveUp(error));
    const timer = setInterval(save, SAVE_INTERVAL);
    conversation.transfers.watchReceipts();
    try {
      for await (const item of this.history) {
        this.show(item);
        if (process.stdout.writableNeedDrain) await drained();
      }
    } catch (error) {
      conversation.giveUp(error);
    }
    clearInterval(timer);
    this.onCaughtUp();
    await conversation.transfers.finish();
    await save();
  }

  /** @param {import("../index").HistoryItem} item */
  show(item) {
    const {type, message, change, file} = item;
    const {emit, peer, transfers} = this.conversation;
    switch (type) {
      case "message": return emit("kept", {...messageFields(message), time: message.time});
      case "state": {
        const {topic, key, sender: {id: from, name}, time} = change;
        const author = {from, name, ...roleFields(change.sender)};
        return emit("state", {topic, key, ...content(change), ...author, time});
      }
      case "file": {
        const {id, sender: {id: from}, name, size, time} = file;
        emit("kept_file", {message_id: id, from, name, size, time, ...roleFields(file.sender)});
        return from === peer.id ? undefined : transfers.fetch(file);
      }
      case "forgotten": {
        const {id, sender: {id: from, name}, time} = item;
        return emit("forgotten", {message_id: id, from, name, time});
      }
      case "gap": return emit("history_gap");
      case "caughtUp":
        emit("caught_up");
        return this.onCaughtUp();
    }
  }

  /**
   * The file never gets ahead of the output, or of the files that are yet to be fetched. So a peer
   * that is killed may repeat a little, but misses nothing.
   */
  async saveCursor() {
    if (!this.file || this.conversation.transfers.unfetched > 0) return;
    const {cursor} = this.history;
    if (cursor === this.saved) return;
    const error = await written();
    if (!error) this.write(cursor);
  }

  /** @param {string} cursor */
  write(cursor) {
    const draft = `${this.file}.${process.pid}.part`;
    fs.writeFileSync(draft, `${cursor}\n`);
    fs.renameSync(draft, this.file);
    this.saved = cursor;
  }
}
