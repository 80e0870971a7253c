// Polls status.json and draws it. Text from peers only ever becomes text nodes.

/**
 * @typedef {Record<string, string>} Info
 * @typedef {{id: string, name: string, info: Info, node: string, away: boolean, stuck: boolean,
 *   backlog_bytes: number, role?: string}} Peer
 * @typedef {{name: string, peers: Peer[]}} Mesh
 * @typedef {{name: string, mesh_size: number, meshes: Mesh[]}} Session
 * @typedef {{node: string, id: string, name: string, links: string[], peers: number,
 *   not_shared: Info, lacks: string[]}} Relay
 * @typedef {{id: string, name: string, service: string, address: string, load: number,
 *   messages_per_second: number, bytes_per_second: number}} BusyPeer
 * @typedef {{name: string, address: string, round_trip_milliseconds: number,
 *   sent_bytes_per_second: number, received_bytes_per_second: number}} Link
 * @typedef {{name: string, bytes: number, limit_bytes: number, messages: number, missing_files: number,
 *   boxes: {name: string, lag_seconds: number, faulty: boolean}[]}} KeptService
 * @typedef {{problem?: string, faults: number, set_aside: string[], services: KeptService[]}} Store
 * @typedef {{time: number, address: string, count: number, reason: string, message: string}} Refusal
 * @typedef {Record<string, number>} Numbers
 * @typedef {{name: string, id: string, version: string, listen: string, uptime_seconds: number,
 *   draining: boolean, config_problem?: string, needs_restart: string[],
 *   backbone?: {problem?: string}, discovery: string, store?: Store,
 *   recent_refusals: Refusal[], access_problems: string[], warnings: string[],
 *   dials: {address: string, linked: boolean, problem?: string}[],
 *   limits: Numbers, counts: Numbers, totals: Numbers, drops: Numbers, refusals: Numbers,
 *   relays: Relay[], links: Link[], sessions: Session[], loop_delay_seconds: number, busiest: BusyPeer[],
 *   pending: {id: string, service: string, name?: string, info: Info}[]}} Status
 * @typedef {{time: number, totals: Numbers}} Sample
 */

const LISTED = 400;
const HISTORY = 180;
const DRAWN = new Set(["svg", "g", "circle", "line", "polygon", "polyline", "text", "title"]);

/** @type {Sample[]} */
let samples = [];

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Element | string)[]} children
 */
function make(tag, attributes, ...children) {
  const element = DRAWN.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children);
  return element;
}

/** @param {string} id */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * What has not changed is left alone, so that it can be selected and hovered over.
 * @param {string} id
 * @param {(Element | string)[]} children
 */
function fill(id, ...children) {
  const fresh = /** @type {Element} */ (part(id).cloneNode());
  fresh.append(...children);
  if (!fresh.isEqualNode(part(id))) part(id).replaceChildren(...fresh.childNodes);
}

/** @param {number} value */
const count = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });

/** @param {number} bytes */
function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${count(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {number} seconds */
function duration(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

/** @param {Info} info */
const listed = (info) => Object.entries(info).map((pair) => pair.join("=")).join(", ");

/** @param {Peer} peer */
const state = (peer) => (peer.away ? "away" : peer.stuck ? "stuck" : "here");

/**
 * Points spread evenly round an ellipse about the origin.
 * @param {number} total
 * @param {number} width
 * @param {number} height
 * @param {number} start in turns, from the top
 */
function ring(total, width, height, start = 0) {
  return Array.from({ length: total }, (_, index) => {
    const angle = 2 * Math.PI * (start + index / total);
    return { x: Math.round(width * Math.sin(angle)), y: Math.round(-height * Math.cos(angle)) };
  });
}

/**
 * @param {{x: number, y: number}} from
 * @param {{x: number, y: number}} to
 */
const line = (from, to) => make("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y });

/**
 * @param {string[]} headings
 * @param {{cells: string[], state?: string}[]} rows
 * @param {string} whenEmpty
 */
function table(headings, rows, whenEmpty) {
  if (!rows.length) return make("p", { class: "none" }, whenEmpty);
  const body = rows.map((row) =>
    make("tr", { class: row.state || "" }, ...row.cells.map((cell) => make("td", {}, cell))));
  const head = make("tr", {}, ...headings.map((text) => make("th", { scope: "col" }, text)));
  return make("table", {}, head, ...body);
}

/** @param {Status} status */
function drawSummary(status) {
  const { counts, limits, store } = status;
  document.title = `${status.name} · Eightway`;
  fill("name", status.name);
  fill("about", `Eightway ${status.version} on ${status.listen}, up ${duration(status.uptime_seconds)}`);
  const problems = [
    status.config_problem ? `The last reload failed: ${status.config_problem}` : "",
    status.discovery === "unavailable" ? "Avahi is not running, so peers need this relay's address." : "",
    status.backbone && status.backbone.problem ? `No backbone: ${status.backbone.problem}` : "",
    store && store.problem ? `Nothing is being kept, since the store has a fault: ${store.problem}` : "",
    ...(store ? store.set_aside : []).map((place) => `A damaged store was moved to ${place}`),
    ...[...status.access_problems, ...status.warnings].map((problem) => problem[0].toUpperCase() + problem.slice(1)),
    ...status.needs_restart.map((setting) => `The change to ${setting} needs a restart.`),
    ...status.dials.map((dial) => (dial.linked ? "" : `No link to ${dial.address}: ${dial.problem || "dialling"}`)),
    ...status.relays.flatMap((relay) => Object.entries(relay.not_shared).map(
      ([service, cause]) => `${service} is not shared with ${relay.name}: ${cause}`)),
    ...status.relays.flatMap((relay) => relay.lacks.map(
      (feature) => `${relay.name} lacks ${feature}, a feature of this version: upgrade it.`)),
  ];
  fill("problems", ...problems.filter(Boolean).map((text) => make("li", {}, text)));
  /** @type {[string, number][]} */
  const uses = [
    ["replay", counts.replay_bytes], ["input", counts.input_bytes],
    ["output", counts.output_bytes], ["members", counts.member_bytes],
  ];
  const tiles = [
    ["Peers here", count(counts.peers), `${counts.away} away, ${counts.stuck} stuck`],
    ["Peers elsewhere", count(counts.remote_peers), "on linked relays"],
    ["Meshes", count(counts.meshes), `sessions: ${count(counts.sessions)}`],
    ["Relays in reach", count(status.relays.length - 1), `${counts.links} linked directly`],
    ["Pending", count(counts.pending), `discovery is ${status.discovery}`],
    ["Memory", size(uses.reduce((sum, [, bytes]) => sum + bytes, 0)),
      `of ${size(limits.memory_bytes)}: ${uses.map(([use, bytes]) => `${use} ${size(bytes)}`).join(", ")}`],
    ["Loop delay", `${count(1000 * status.loop_delay_seconds)} ms`, "at most, in the last minute"],
  ];
  fill("counts", ...tiles.map(([name, value, note]) =>
    make("div", {}, make("dt", {}, name), make("dd", {}, value, make("small", {}, note)))));
}

/** @param {Relay[]} relays this one first */
function drawRelays(relays) {
  // In the order of a walk along the links, so that a chain or a ring is drawn as one.
  const byNode = new Map(relays.map((relay) => [relay.node, relay]));
  /** @type {Set<Relay>} */
  const walk = new Set();
  /** @param {Relay | undefined} relay */
  function visit(relay) {
    if (!relay || walk.has(relay)) return;
    walk.add(relay);
    for (const node of relay.links) visit(byNode.get(node));
  }
  relays.forEach(visit);

  const order = [...walk];
  const [width, height] = order.length === 1 ? [0, 0] : order.length <= 10 ? [170, 70] : [250, 200];
  const points = ring(order.length, width, height, -0.25);
  const links = order.flatMap((relay, from) => order.flatMap((other, to) =>
    (to > from && relay.links.includes(other.node) ? [line(points[from], points[to])] : [])));
  const boxes = order.map((relay, index) => make(
    "g", { class: index ? "" : "own", transform: `translate(${points[index].x} ${points[index].y})` },
    make("title", {}, `${relay.name}, ID ${relay.id}, peers: ${relay.peers}`),
    make("circle", { r: 17 }),
    make("text", { class: "inside" }, `${relay.peers}`),
    make("text", { class: "name", y: 28 }, [...relay.name].slice(0, 20).join(""))));
  const [right, bottom] = [Math.max(width, 170) + 100, Math.max(height, 70) + 38];
  const viewBox = `${-right} ${10 - bottom} ${2 * right} ${2 * bottom - 10}`;
  fill("relays", make("svg", { viewBox, role: "img", "aria-label": "Relays and links" }, ...links, ...boxes));
}

/** @param {Link[]} links */
function drawLinks(links) {
  fill("links", table(["Link to", "Address", "Round trip", "Sent", "Received"],
    links.map((link) => ({
      cells: [link.name, link.address, `${count(link.round_trip_milliseconds)} ms`,
        `${size(link.sent_bytes_per_second)}/s`, `${size(link.received_bytes_per_second)}/s`],
    })), "No links."));
}

/** @param {Store | undefined} store */
function drawStore(store) {
  part("store").hidden = !store;
  if (!store) return;
  fill("faults", `faults since the relay started: ${count(store.faults)}`);
  fill("kept", table(["Service", "Size", "Messages", "Missing files", "Behind"],
    store.services.map((service) => ({
      state: store.problem ? "faulty" : "",
      cells: [service.name, `${size(service.bytes)} of ${size(service.limit_bytes)}`,
        count(service.messages), count(service.missing_files),
        service.boxes.map((box) => `${box.name} by ${duration(box.lag_seconds)}${box.faulty ? " (its store has a fault)" : ""}`)
          .join(", ") || "no other box in reach keeps it"],
    })), "Nothing."));
}

/** @param {Status} status */
function drawRates(status) {
  const time = status.uptime_seconds;
  // A relay that has restarted counts from zero again.
  samples = samples.some((sample) => sample.time > time) ? [] : samples;
  samples = samples.filter((sample) => sample.time > time - HISTORY && sample.time < time);
  samples.push({ time, totals: status.totals });
  const span = Math.max(20, time - samples[Math.min(1, samples.length - 1)].time);
  /** @type {[string, string, (value: number) => string][]} */
  const charts = [
    ["Messages in", "messages", count], ["Deliveries", "deliveries", count],
    ["Received", "received_bytes", size], ["Sent", "sent_bytes", size],
  ];
  fill("rates", ...charts.map(([name, key, format]) => {
    const rates = samples.slice(1).map((sample, index) => ({
      x: 100 - (100 * (time - sample.time)) / span,
      value: (sample.totals[key] - samples[index].totals[key]) / (sample.time - samples[index].time),
    }));
    const peak = Math.max(0, ...rates.map((rate) => rate.value));
    const points = rates.map((rate) => `${rate.x},${100 - (95 * rate.value) / (peak || 1)}`).join(" ");
    const now = rates.length ? `${format(rates[rates.length - 1].value)}/s` : "…";
    return make("figure", {},
      make("figcaption", {}, name, make("b", {}, now, make("small", {}, ` peak ${format(peak)}`))),
      make("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
        make("polygon", { points: `${rates.length ? rates[0].x : 100},100 ${points} 100,100` }),
        make("polyline", { points })));
  }));
}

/**
 * @param {Mesh} mesh
 * @param {number} seats
 * @param {string} ownNode
 */
function drawMesh(mesh, seats, ownNode) {
  const points = ring(seats, 42, 42);
  const taken = points.slice(0, mesh.peers.length);
  const ties = taken.flatMap((from, index) => taken.slice(index + 1).map((to) => line(from, to)));
  const circles = points.map(({ x, y }, index) => {
    const peer = mesh.peers[index];
    const kind = peer ? `${state(peer)} ${peer.node === ownNode ? "own" : ""}` : "free";
    return make("g", { class: `seat ${kind}`, transform: `translate(${x} ${y})` },
      make("title", {}, peer ? `${peer.name}: ${state(peer)}` : "free"),
      make("circle", { r: 12 }),
      make("text", { class: "inside" }, peer ? [...peer.name][0] : ""));
  });
  return make("figure", { class: "mesh" },
    make("svg", { viewBox: "-56 -56 112 112" }, ...ties, ...circles),
    make("figcaption", {}, `${mesh.name} · ${mesh.peers.length}/${seats}`));
}

/** @param {Status} status */
function drawPeers(status) {
  const relayNames = new Map(status.relays.map((relay) => [relay.node, relay.name]));
  const rows = status.sessions.flatMap((session) => session.meshes.flatMap((mesh) => mesh.peers.map((peer) => ({
    state: state(peer),
    cells: [peer.name, peer.id.slice(0, 8), peer.role || "", `${session.name}/${mesh.name}`,
      relayNames.get(peer.node) || "out of reach", state(peer), size(peer.backlog_bytes), listed(peer.info)],
  }))));
  const total = status.counts.peers + status.counts.remote_peers;
  fill("partial", rows.length < LISTED
    ? "blue is on this relay, violet on another, amber away, red stuck"
    : `the first ${rows.length} of ${count(total)} peers; status.json has them all`);
  const sessions = status.sessions.map((session) => make("div", {},
    make("h3", {}, session.name),
    make("div", { class: "meshes" },
      ...session.meshes.map((mesh) => drawMesh(mesh, session.mesh_size, status.relays[0].node)))));
  fill("meshes", ...(sessions.length ? sessions : [make("p", { class: "none" }, "None yet.")]));
  fill("peers", table(["Name", "ID", "Role", "Mesh", "Relay", "State", "Backlog", "Info"], rows, "Nobody has joined."));
  const pending = status.pending.map((peer) => (
    { cells: [peer.name || "", peer.id.slice(0, 8), peer.service, listed(peer.info)] }));
  fill("busiest", table(["Name", "ID", "Service", "Address", "Load", "Messages", "Bytes"],
    status.busiest.map((peer) => ({
      cells: [peer.name, peer.id.slice(0, 8), peer.service, peer.address, `${count(100 * peer.load)}%`,
        `${count(peer.messages_per_second)}/s`, `${size(peer.bytes_per_second)}/s`],
    })), "Nobody is connected."));
  fill("pending", table(["Name", "ID", "Service", "Info"], pending, "Nobody."));
}

/** @param {Status} status */
function drawDrops(status) {
  const rows = Object.entries({ dropped: status.drops, refused: status.refusals }).flatMap(([kind, counts]) =>
    Object.entries(counts).filter(([, total]) => total).map(([reason, total]) => (
      { cells: [kind, reason, count(total)] })));
  fill("drops", table(["What", "Reason", "Count"], rows, "None."));
}

/** @param {Refusal[]} refusals */
function drawRefusals(refusals) {
  fill("refusals", table(["Time", "Address", "Count", "Reason", "Cause"],
    refusals.map((refusal) => ({
      cells: [new Date(refusal.time).toLocaleString(), refusal.address, count(refusal.count),
        refusal.reason, refusal.message],
    })), "None."));
}

/** @returns {Promise<Status>} */
async function fetchStatus() {
  // An address that carries a password may not be fetched, but the browser remembers the password.
  const url = new URL(`status.json?limit=${LISTED}`, location.origin + location.pathname);
  const abort = new AbortController();
  setTimeout(() => abort.abort(), 5000);
  const response = await fetch(url.href, { signal: abort.signal });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

async function refresh() {
  const status = await fetchStatus().catch(() => undefined);
  setTimeout(refresh, 1000);
  const text = !status ? "no answer; retrying" : status.draining ? "stopping" : "live";
  fill("state", text);
  part("state").classList.toggle("live", text === "live");
  for (const main of document.querySelectorAll("main")) main.classList.toggle("stale", !status);
  if (!status) return;
  drawSummary(status);
  drawRelays(status.relays);
  drawLinks(status.links);
  drawStore(status.store);
  drawRates(status);
  drawPeers(status);
  drawRefusals(status.recent_refusals);
  drawDrops(status);
}

refresh();
