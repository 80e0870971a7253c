// Taking a seat in a session, and giving it up.

import {explain, reasonOf} from "./view.js";

/** @typedef {import("./room.js").Seat} Seat */

/** @param {string} key @param {string[]} others The relays to fail over to. */
export function joinOptions(key, others) {
  const own = new URL("ws", location.href).href.replace(/^http/, "ws");
  // Opening a WebSocket shows no progress, and takes about as long as this page took to come.
  const [page] = /** @type {PerformanceNavigationTiming[]} */ (
    performance.getEntriesByType("navigation"));
  const timeout = 10000 + Math.min(page ? page.responseStart : 0, 15000);
  return {relays: [own, ...others], key: key || undefined, timeout};
}

/**
 * A browser never says why a WebSocket did not open, so this asks whether a plain request does.
 * @param {unknown} error
 */
export async function isSocketBlocked(error) {
  if (!explain(error).startsWith(`cannot connect to ${location.host}`)) return false;
  const answer = fetch("ws", {method: "HEAD", cache: "no-store"}).then(({ok}) => ok, () => false);
  return Promise.race([answer, new Promise((resolve) => setTimeout(resolve, 3000, false))]);
}

/**
 * @param {import("./eightway/index.js").Peer} peer @param {string} home
 * @param {string} mesh The one to go back to, if it has room.
 * @param {import("./eightway/index.js").JoinOptions} options @returns {Promise<Seat>}
 */
export async function takeSeat(peer, home, mesh, options) {
  try {
    return {peer, session: await peer.join(mesh ? `${home}/${mesh}` : home, options)};
  } catch (error) {
    if (!mesh || !["full", "invalid"].includes(`${reasonOf(error)}`)) throw error;
    return takeSeat(peer, home, "", options);
  }
}

/**
 * @param {import("./eightway/index.js").Peer} peer @param {string} service
 * @param {import("./eightway/index.js").JoinOptions} options
 */
export async function takePrivateSeat(peer, service, options) {
  /** @type {Seat} */
  const seat = {peer, session: await peer.startSession(service, options)};
  try {
    seat.browser = await peer.browse(service, options);
    seat.advertiser = await peer.advertise(service, options);
  } catch (error) {
    vacate(seat, false);
    throw error;
  }
  return seat;
}

/** @param {Seat} seat @param {boolean} flush */
export function vacate({session, browser, advertiser}, flush) {
  if (browser) browser.stop();
  if (advertiser) advertiser.stop();
  session.leave({flush});
}
