// Files that others send to this person, such as homework.

import {FileCard, LARGEST} from "./file-card.js";
import {FileShelf} from "./storage.js";
import {counted, sizeText} from "./text.js";
import {ask, button, element, explain, make, setText} from "./view.js";
import {zip} from "./zip.js";

/** @typedef {import("./journal.js").Record} Record */

const OFFERS_FROM_ONE = 50;
const OFFERS = 500;
/** A larger file takes a tap of its own, so that one sender cannot fill the device. */
const LARGEST_IN_BULK = 200e6;

export class Inbox {
  /** @param {import("./room.js").Room} room */
  constructor(room) {
    this.room = room;
    this.shelf = new FileShelf(room.home, "received");
    /** @type {Map<import("./eightway/index.js").IncomingFile, () => void>} Each with how to accept it. */
    this.offers = new Map();
    /** @type {Map<Record, {card: FileCard, blob: Blob}>} */
    this.received = new Map();
    this.arriving = 0;
    element("accept-all").onclick = () => this.bulk.forEach(([, accept]) => accept());
    element("save-all").onclick = () => this.received.size > 0 && this.saveAll();
    element("clear-files").onclick = () => this.received.size > 0 && this.clear();
    this.draw();
  }

  get bulk() {
    return [...this.offers].filter(([{size}]) => size <= LARGEST_IN_BULK);
  }

  /** @param {import("./eightway/index.js").IncomingFile} file */
  offered(file) {
    const {room, offers} = this;
    const {id, name, home, role, verified} = file.sender;
    const own = [...offers.keys()].filter(({sender}) => sender.id === id);
    if (offers.size >= OFFERS || own.length >= OFFERS_FROM_ONE) {
      return file.decline("too many files are waiting for an answer");
    }
    /** @type {Record} */
    const record = {
      kind: "received", id: crypto.getRandomValues(new Uint32Array(3)).join("-"), time: Date.now(),
      sender: {id, name, home, role, verified}, text: file.name.slice(0, 255), size: file.size,
    };
    const card = new FileCard(room, record, "live");
    file.failed.then((error) => {
      offers.delete(file);
      card.fail(error);
      this.draw();
    });
    if (file.size > LARGEST) return file.decline(`the page takes no file over ${sizeText(LARGEST)}`);
    const accept = () => this.receive(file, record, card);
    offers.set(file, accept);
    card.show("", button("Accept", `Accept ${card.name}`, accept, true),
      button("Decline", `Decline ${card.name}`, () => file.decline()));
    card.entry.node.classList.add("offered");
    this.draw();
  }

  /** @param {import("./eightway/index.js").IncomingFile} file @param {Record} record @param {FileCard} card */
  async receive(file, record, card) {
    this.offers.delete(file);
    this.arriving++;
    this.draw();
    try {
      const blob = await file.blob({maxSize: LARGEST, ...card.start("")});
      const {journal} = this.room;
      // The sender has been told that it is here, so it must outlast a reload.
      journal.add(record);
      const isKept = journal.write(true) && await this.shelf.put(`${record.id}`, blob);
      this.received.set(record, {card, blob});
      card.showSaved(blob, isKept ? "received" : "received; save it before you close this page");
    } catch (error) {
      card.fail(error);
    }
    this.arriving--;
    this.draw();
  }

  /** @param {Record} record */
  async restore(record) {
    const card = new FileCard(this.room, record, "restored");
    card.entry.isPinned = true;
    const blob = await this.shelf.get(`${record.id}`);
    if (!blob) {
      this.room.journal.drop(record);
      return card.fail("this browser did not keep it");
    }
    this.received.set(record, {card, blob});
    card.showSaved(blob);
    this.draw();
  }

  /** As one archive, with a folder for each sender. */
  async saveAll() {
    const {session, log} = this.room;
    const files = [...this.received].map(([{sender, text, time}, {blob}]) => ({
      owner: sender.verified ? `${sender.role} ${sender.name}` : sender.id,
      folder: sender.verified || !session.rights.role ? sender.name : `${sender.name} (unverified)`,
      name: text, time: Number(time), blob,
    }));
    try {
      const href = URL.createObjectURL(await zip(files));
      const link = make("a", {href, download: `${session.name.replace("*", "")} files.zip`, hidden: ""});
      document.body.append(link);
      link.click();
      // Safari reads it only once the person has agreed to the download.
      setTimeout(() => {
        link.remove();
        URL.revokeObjectURL(href);
      }, 60000);
    } catch (error) {
      log.warn(`The files were not saved: ${explain(error)}`);
    }
  }

  async clear() {
    const records = [...this.received];
    const warning = make("p", {}, "They are on this device alone, so save them first.");
    if (!await ask([`Clear ${counted(records.length, "file")}?`], [warning], ["Clear"])) return;
    for (const [record, {card}] of records) {
      this.received.delete(record);
      this.room.log.remove(card.entry);
    }
    const ids = new Set(records.map(([{id}]) => id));
    this.draw();
    await this.shelf.prune((id) => !ids.has(id));
  }

  draw() {
    const {offers, bulk, arriving, received, room} = this;
    if (!room.isOpen) return;
    const counts = {waiting: offers.size, arriving, received: received.size};
    const hadFocus = element("inbox").contains(document.activeElement);
    element("inbox").hidden = offers.size + arriving + received.size === 0;
    setText(element("inbox-count"), "Files: " +
      Object.entries(counts).filter(([, count]) => count).map(([what, count]) => `${count} ${what}`).join(", "));
    const total = sizeText(bulk.reduce((sum, [{size}]) => sum + size, 0)).replace(" ", "\u00a0");
    setText(element("accept-all"), bulk.length > 0 ? `Accept all (${total})` : "Accept all");
    element("accept-all").setAttribute("aria-disabled", `${bulk.length === 0}`);
    for (const id of ["save-all", "clear-files"]) element(id).setAttribute("aria-disabled", `${received.size === 0}`);
    const focused = document.activeElement;
    if (hadFocus && (!focused || focused === document.body || focused.closest("[hidden]"))) room.log.node.focus();
  }
}
