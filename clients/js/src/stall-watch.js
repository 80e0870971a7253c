/**
 * @typedef {import("../index").TransferWait} TransferWait
 * @typedef {import("./transfer.js").Incoming | import("./transfer.js").Outgoing} Transfer
 * @typedef {(wait: TransferWait | null) => void} Listener
 */

const CHECK_INTERVAL = 1000;
/** With the checks between, a file is told of after 3 s on average. */
const STALL = 2500;

/** Finds the files that have stopped, and tells what each waits for. */
export class StallWatch {
  /** @param {import("./uplink.js").Uplink} uplink */
  constructor(uplink) {
    this.uplink = uplink;
    /** @type {Map<object, {file: Transfer, tell: Listener, wait: string | null, since: number}>} */
    this.watched = new Map();
    this.deadline = Infinity;
  }

  /** @param {Transfer} file @param {Listener} tell Called only with a change. */
  add(file, tell) {
    const now = this.uplink.now();
    this.watched.set(file, {file, tell, wait: null, since: now});
    this.deadline = Math.min(this.deadline, now + CHECK_INTERVAL);
    this.uplink.wantTurn();
  }

  /** @param {object} file */
  delete(file) {
    this.watched.delete(file);
  }

  /** @param {object} file */
  moved(file) {
    const entry = this.watched.get(file);
    if (!entry) return;
    entry.since = this.uplink.now();
    if (entry.wait !== null) entry.tell((entry.wait = null));
  }

  advance() {
    const now = this.uplink.now();
    if (now < this.deadline) return;
    this.deadline = this.watched.size > 0 ? now + CHECK_INTERVAL : Infinity;
    // Over a long path a healthy file moves in bursts, one for each round trip to the other peer.
    const patience = STALL + 2 * this.uplink.roundTrip;
    for (const entry of this.watched.values()) {
      const wait = now < entry.since + patience ? null : this.cause(entry.file);
      if (wait !== entry.wait) entry.tell((entry.wait = wait));
    }
  }

  /** @param {Transfer} file @returns {TransferWait | null} */
  cause(file) {
    const {ownWait, peer} = file;
    if (ownWait === null) return null;
    if (!this.uplink.transport) return "relay";
    return peer.member.snapshot.isAway ? "peer" : ownWait;
  }
}
