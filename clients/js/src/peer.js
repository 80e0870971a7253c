import {hex} from "./bytes.js";
import {invalid} from "./error.js";
import {Identity, random} from "./identity.js";
import {ADVERTISING, BROWSING, PRIVATE} from "./names.js";
import {checkText, parseInfo, parseKey, parsePath, parseRelays, parseService} from "./names.js";
import {makeAdvertiser, makeBrowser} from "./nearby.js";
import {ServiceClient} from "./service-client.js";
import {makeSession} from "./session.js";

/** @typedef {import("../index").JoinOptions} JoinOptions */

const STATED = 2;

/**
 * @param {string} name @param {import("../index").Identity} identity
 * @returns {import("../index").Peer}
 */
function makePeer(name, {id, keyPair}) {
  /** @type {import("./fields.js").VersionedInfo} */
  let info = {source: 0, version: 0, pairs: []};
  /** @type {Map<string, ServiceClient>} Sessions of one service with the same options share one. */
  const clients = new Map();
  const lineage = hex(random(8));
  let joins = 0;

  /** @param {import("./names.js").JoinPath} path @param {Partial<JoinOptions>} options */
  function enter(path, {relays = [], key, timeout = 10000, WebSocket = globalThis.WebSocket} = {}) {
    if (!WebSocket) throw invalid("there is no global WebSocket; give one in the options");
    if (!(timeout >= 0)) throw invalid("a timeout is a number of milliseconds");
    const {service} = path;
    const secret = key === undefined ? {key: null} : parseKey(key);
    const credentials = {service, keyPair, ...secret};
    const urls = parseRelays(relays);
    const label = JSON.stringify([service, secret, urls]);
    const Constructor = /** @type {typeof globalThis.WebSocket} */ (WebSocket);
    const client = clients.get(label) ||
      new ServiceClient(name, info, credentials, urls, Constructor, () => clients.delete(label));
    clients.set(label, client);
    return client.join(path, {lineage, number: ++joins}, timeout);
  }

  /** @param {string} service @param {string} session */
  const reserved = (service, session) => ({service: parseService(service), session, mesh: ""});

  return {
    id,
    name,
    join: async (path, options) => makeSession(await enter(parsePath(path), options), id),
    startSession: async (service, options) =>
      makeSession(await enter(reserved(service, PRIVATE), options), id),
    advertise: async (service, options) =>
      makeAdvertiser(await enter(reserved(service, ADVERTISING), options)),
    browse: async (service, options) =>
      makeBrowser(await enter(reserved(service, BROWSING), options), id),

    setInfo(pairs) {
      info = {source: STATED, version: info.version + 1, pairs: parseInfo(pairs)};
      for (const {core} of clients.values()) core.setInfo(info);
    },
  };
}

/** @type {typeof import("../index").Peer} */
export const Peer = {
  async create({name, info, identity}) {
    const peer = makePeer(checkText("a name", name, 1, 63), identity || (await Identity.create()));
    if (info !== undefined) peer.setInfo(info);
    return peer;
  },
};
