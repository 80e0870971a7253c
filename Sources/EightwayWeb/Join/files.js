// The entries of the log for files, in either direction.

import {addEntry, button, clipped, element, explain, isolated, make, setActions} from "./view.js";

/** A file that is received stays in the browser until the page closes. */
const LARGEST = 1 << 30;
const WAITING_OFFERS = 50;

/** @type {Record<import("./eightway/index.js").TransferWait, string>} */
const WAITS = {
  relay: "waiting for your connection to come back",
  peer: "waiting for the other person to reconnect",
  turn: "waiting for other files to finish",
  acceptance: "waiting for an answer",
  receiver: "waiting for the other device to catch up",
  network: "waiting for the network",
};

/** @param {number} bytes */
function sizeText(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${+(bytes / 1000 ** power).toFixed(1)} ${["bytes", "kB", "MB", "GB"][power]}`;
}

class FileEntry {
  /**
   * @param {string} kind
   * @param {(Element | string)[]} heading
   * @param {string} name
   * @param {number} size
   */
  constructor(kind, heading, name, size) {
    this.name = clipped(name, 200);
    this.size = sizeText(size);
    this.bar = make("progress", {max: "100", value: "0", hidden: "", "aria-label": this.name});
    this.outcome = make("small", {class: "outcome"}, this.size);
    this.entry = addEntry(`file ${kind}`, make("small", {}, ...heading),
      make("p", {}, isolated(this.name)), this.bar, this.outcome, make("div", {class: "actions"}));
  }

  /**
   * Shows it as under way, and returns the options that keep it so.
   * @param {string} words
   */
  start(words) {
    const controller = new AbortController();
    this.show(words, button("Cancel", `Cancel ${this.name}`, () => controller.abort()));
    this.bar.hidden = false;
    let isWaiting = false;
    /** @param {import("./eightway/index.js").TransferWait | null} wait */
    const onWait = (wait) => {
      isWaiting = wait !== null;
      this.say(wait ? WAITS[wait] : "");
    };
    /** @param {number} completed @param {number} total */
    const onProgress = (completed, total) => {
      // The bar alone moves, so that a screen reader is not told of every piece.
      this.bar.setAttribute("value", `${Math.floor((100 * completed) / (total || 1))}`);
      if (!isWaiting) this.say("");
    };
    return {signal: controller.signal, onProgress, onWait};
  }

  /** @param {string} words */
  say(words) {
    const text = words ? `${this.size} · ${words}` : this.size;
    if (this.outcome.textContent !== text) this.outcome.textContent = text;
  }

  /** @param {string} words @param {HTMLElement[]} actions */
  show(words, ...actions) {
    this.entry.classList.remove("offered");
    setActions(this.entry, ...actions);
    this.bar.hidden = true;
    this.say(words);
  }

  /** @param {unknown} error */
  fail(error) {
    this.show(explain(error));
    this.outcome.classList.add("bad");
  }
}

/**
 * @param {import("./eightway/index.js").Session} session @param {File} file
 * @param {import("./eightway/index.js").Member} member
 */
export async function offerFile(session, file, member) {
  const entry = new FileEntry("own", ["You, to ", isolated(member.name)], file.name, file.size);
  try {
    await session.sendFile(file, member.id, entry.start(WAITS.acceptance));
    entry.show("sent");
  } catch (error) {
    entry.fail(error);
  }
}

/** @param {import("./eightway/index.js").IncomingFile} file */
export function showOffer(file) {
  if (element("log").querySelectorAll(".offered").length >= WAITING_OFFERS) {
    return file.decline("too many files are waiting for an answer");
  }
  const entry = new FileEntry("", [isolated(file.sender.name)], file.name, file.size);
  file.failed.then((error) => entry.fail(error));
  if (file.size > LARGEST) return file.decline(`the page takes no file over ${sizeText(LARGEST)}`);

  async function accept() {
    try {
      const href = URL.createObjectURL(await file.blob({maxSize: LARGEST, ...entry.start("")}));
      const label = `Save ${entry.name}`;
      const link = {href, download: file.name, class: "button main", "aria-label": label};
      entry.show("received", make("a", link, "Save"));
    } catch (error) {
      entry.fail(error);
    }
  }
  entry.show("",
    button("Accept", `Accept ${entry.name}`, accept, true),
    button("Decline", `Decline ${entry.name}`, () => file.decline()));
  entry.entry.classList.add("offered");
}
