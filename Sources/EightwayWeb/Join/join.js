// Joins the session that the link names, and connects the page's controls to it.

import {EightwayError, Peer} from "./eightway/index.js";
import {offerFile, showOffer} from "./files.js";
import {addEntry, button, clipped, element, explain, field, isolated, make, note} from "./view.js";
import {person, scrollToEnd, setActions, showMessage, showRoster, showState} from "./view.js";
import {warn, watchLog} from "./view.js";

/**
 * @typedef {import("./eightway/index.js").Advertiser} Advertiser
 * @typedef {import("./eightway/index.js").Browser} Browser
 * @typedef {import("./eightway/index.js").Session} Session
 * @typedef {{peer: Peer, session: Session, browser?: Browser, advertiser?: Advertiser}} Seat
 */

const TOPIC = "chat";
const WAITING_INVITATIONS = 20;
/** By reason: why this person is out, and what others are told of that. */
const EXCLUSIONS = new Map([
  ["forbidden", {own: "your pass does not allow this session", other: "is no longer allowed here"}],
  ["kicked", {own: "a moderator removed you", other: "was removed by a moderator"}],
  ["banned", {own: "a moderator has banned you", other: "was banned by a moderator"}],
  ["expired", {own: "your pass has expired, so ask for a new one", other: "left, as their pass expired"}],
]);

// The fragment is never sent to a server, which is why the key rides there.
const link = new URLSearchParams(location.hash.slice(1));
/** @type {Seat | null} */
let seat = null;
/** @type {Record<string, string>} */
let info = {};
let isRosterDue = false;
let isMuted = false;

/**
 * Why this person has no seat.
 * @param {unknown} error
 */
function explainExclusion(error) {
  const words = error instanceof EightwayError && EXCLUSIONS.get(error.reason);
  return words ? words.own : explain(error);
}

/** @param {string} reason */
function explainDeparture(reason) {
  const words = EXCLUSIONS.get(reason);
  return words ? words.other : reason === "left" ? "left" : `left (${reason})`;
}

function joinOptions() {
  const own = new URL("ws", location.href).href.replace(/^http/, "ws");
  const key = field("key").value || link.get("key") || undefined;
  // Opening a WebSocket shows no progress, and takes about as long as this page took to come.
  const [page] = /** @type {PerformanceNavigationTiming[]} */ (
    performance.getEntriesByType("navigation"));
  const timeout = 10000 + Math.min(page ? page.responseStart : 0, 15000);
  return {relays: [own, ...link.getAll("relay")], key, timeout};
}

/** @param {boolean} isPrivate @returns {Promise<Seat>} */
async function takeSeat(isPrivate) {
  const [service, options] = [field("service").value.trim(), joinOptions()];
  const peer = await Peer.create({name: field("name").value.trim(), info});
  if (!isPrivate) {
    const path = `${service}/${link.get("session") || "lobby"}`;
    return {peer, session: await peer.join(path, options)};
  }
  /** @type {Seat} */
  const taken = {peer, session: await peer.startSession(service, options)};
  try {
    taken.browser = await peer.browse(service, options);
    taken.advertiser = await peer.advertise(service, options);
  } catch (error) {
    vacate(taken, false);
    throw error;
  }
  return taken;
}

/** @param {Seat} seat @param {boolean} flush */
function vacate({session, browser, advertiser}, flush) {
  if (browser) browser.stop();
  if (advertiser) advertiser.stop();
  session.leave({flush});
}

async function join() {
  if (element("join").hasAttribute("aria-disabled")) return;
  element("join").setAttribute("aria-disabled", "true");
  element("problem").textContent = "";
  showState("connecting");
  try {
    seat = await takeSeat(field("private").checked);
    showRoom(seat);
  } catch (error) {
    if (error instanceof EightwayError && ["bad_key", "expired"].includes(error.reason)) {
      element("key-field").hidden = false;
    }
    showDoor(`Could not join: ${explainExclusion(error)}.`);
  }
  element("join").removeAttribute("aria-disabled");
}

/** @param {string} problem */
function showDoor(problem = "") {
  if (seat) vacate(seat, true);
  seat = null;
  isMuted = false;
  for (const saved of element("log").querySelectorAll("a")) URL.revokeObjectURL(saved.href);
  for (const id of ["log", "nearby", "to"]) element(id).replaceChildren();
  element("room").hidden = element("leave").hidden = true;
  element("door").hidden = false;
  element("problem").textContent = problem;
  showTitle(link.get("service") || "Eightway");
  showState("");
  field("name").focus();
}

/** @param {string} title */
function showTitle(title) {
  element("title").textContent = document.title = title;
}

/** @param {Seat} taken */
function showRoom(taken) {
  const {session, browser, advertiser} = taken;
  element("room").hidden = element("leave").hidden = false;
  element("door").hidden = true;
  element("around").hidden = !browser;
  element("people").toggleAttribute("open", matchMedia("(min-width: 701px)").matches);
  element("switch").textContent = browser ? "Go to the open session" : "Start a private session";
  showTitle(`${session.service} / ${browser ? "private" : session.name}`);
  showState("connected");
  drawRoster();
  field("text").focus();

  let isSeated = false;
  follow(taken, session.events, (event) => {
    // Those who were here first are in the list, and are not news.
    if (isSeated || event.type !== "joined") showEvent(event, isSeated);
    if (event.type === "seated") isSeated = true;
  });
  if (browser) follow(taken, browser.events, (event) => showNearby(event, browser, session));
  if (advertiser) follow(taken, advertiser.invitations, (each) => showInvitation(each, session));
}

/**
 * @template Item
 * @param {Seat} taken @param {AsyncIterable<Item>} items @param {(item: Item) => void} show
 */
async function follow(taken, items, show) {
  try {
    for await (const item of items) if (seat === taken) show(item);
  } catch (error) {
    if (seat === taken) showDoor(`You are no longer in the session: ${explainExclusion(error)}.`);
  }
}

function drawRoster() {
  isRosterDue = false;
  if (!seat) return;
  const {peer, session: {service, name: session, mesh, roster, rights: {name, role}}} = seat;
  showRoster({
    id: peer.id, name: name || peer.name, info, mesh, isAway: false, home: `${service}/${session}`,
    role, verified: name !== null,
  }, roster);
  for (const row of element("nearby").querySelectorAll("li")) {
    row.hidden = roster.some((member) => member.id === row.dataset.id);
  }
}

function drawRosterSoon() {
  if (!isRosterDue) setTimeout(drawRoster, 30);
  isRosterDue = true;
}

/** @param {import("./eightway/index.js").SessionEvent} event @param {boolean} isSeated */
function showEvent(event, isSeated) {
  if (["joined", "changed", "left", "seated", "rights"].includes(event.type)) drawRosterSoon();
  const who = "member" in event ? isolated(event.member.name) : "";
  switch (event.type) {
    case "seated":
      return note(isSeated ? "You were moved to mesh " : "You joined mesh ", isolated(event.mesh));
    case "joined": return note(who, " joined");
    case "left": return note(who, ` ${explainDeparture(event.reason)}`);
    case "rights": return showMuted(event.rights.muted);
    case "forbidden": return warn(`${event.count} of your messages were not allowed, and not sent`);
    case "gap": return warn("Some messages from ", who, " may be missing");
    case "undelivered": return warn(`${event.count} of your messages may not have reached `, who);
    case "connecting": return note("Connecting with ", who);
    case "notConnected": return warn("Not connected with ", who, `: ${explain(event.error)}`);
    case "disconnected": return showState("reconnecting");
    case "reconnected": return showState("connected");
    case "stream": return event.stream.decline("the page takes no streams");
    case "file": return showOffer(event.file);
    case "message": {
      const {sender, topic, text, data} = event.message;
      const about = topic && topic !== TOPIC ? [" · ", isolated(topic)] : [];
      const heading = [isolated(sender.name), ...about];
      return showMessage(heading, text === null ? `(${data.length} bytes of data)` : text, false);
    }
  }
}

/** @param {boolean} muted */
function showMuted(muted) {
  if (muted && !isMuted) warn("A moderator has muted you, so you can read but not send");
  if (!muted && isMuted) note("You are no longer muted");
  isMuted = muted;
}

/**
 * @param {import("./eightway/index.js").BrowserEvent} event
 * @param {Browser} browser
 * @param {Session} session
 */
function showNearby({type, member}, browser, session) {
  const old = element("nearby").querySelector(`[data-id="${member.id}"]`);
  if (type === "lost") return old && old.remove();
  const row = person(member);
  // The button stays, as it may have the focus.
  if (old) return old.children[1].replaceWith(row.children[1]);
  const invite = button("Invite", `Invite ${member.name}`, async () => {
    if (invite.hasAttribute("aria-disabled")) return;
    invite.setAttribute("aria-disabled", "true");
    // How it goes shows in the session's events.
    const isIn = await browser.invite(member.id, session, {timeout: 60000})
      .then(() => true, () => false);
    invite.removeAttribute("aria-disabled");
    if (isIn && document.activeElement === invite) field("text").focus();
  });
  row.dataset.id = member.id;
  row.append(invite);
  element("nearby").append(row);
  drawRosterSoon();
}

/** @param {import("./eightway/index.js").Invitation} invitation @param {Session} session */
function showInvitation(invitation, session) {
  if (element("log").querySelectorAll(".invitation.kept").length >= WAITING_INVITATIONS) {
    return invitation.decline();
  }
  const {sender: {name}, context, timeout} = invitation;
  const outcome = make("small", {}, isolated(clipped(new TextDecoder().decode(context), 300)));
  const entry = addEntry("invitation",
    make("p", {}, isolated(name), " invites you"), outcome, make("div", {class: "actions"}));
  const timer = setTimeout(() => settle("It ran out."), timeout);
  /** @param {string} words */
  function settle(words) {
    clearTimeout(timer);
    outcome.textContent = words;
    setActions(entry);
  }
  setActions(entry,
    button("Accept", `Accept the invitation of ${name}`, () => {
      settle("You accepted.");
      invitation.accept(session).catch((error) => settle(`It failed: ${explain(error)}.`));
    }, true),
    button("Decline", `Decline the invitation of ${name}`, () => {
      settle("You declined.");
      invitation.decline();
    }));
}

/**
 * Those whom the "To" field means, each once.
 * @param {Session} session
 */
function recipients({roster, service, name, mesh}) {
  const to = field("to").value;
  const members = roster.filter((member) => to === "session" || member.id === to ||
    (to === "mesh" && member.mesh === mesh && member.home === `${service}/${name}`));
  return [...new Map(members.map((member) => [member.id, member])).values()];
}

function sendText() {
  const [text, to] = [field("text").value, field("to").value];
  if (!seat || text.trim() === "") return;
  const isGroup = to === "session" || to === "mesh";
  const [member] = recipients(seat.session);
  scrollToEnd();
  if (!isGroup && !member) return warn("That person has left, so nothing was sent");
  const heading = isGroup
    ? [to === "mesh" ? "You, to your mesh" : "You"]
    : ["You, to ", isolated(member.name)];
  const entry = showMessage(heading, text, true);
  field("text").value = "";
  seat.session.send(text, {topic: TOPIC, to: isGroup ? to : [to]}).catch((error) =>
    entry.append(make("small", {class: "outcome bad"}, `Not sent: ${explain(error)}`)));
}

function sendFiles() {
  const files = [...(field("files").files || [])];
  field("files").value = "";
  if (!seat) return;
  const members = recipients(seat.session);
  scrollToEnd();
  if (members.length === 0) warn("Nobody is here to send a file to");
  for (const file of files) for (const member of members) offerFile(seat.session, file, member);
}

function setStatus() {
  const status = field("status").value.trim();
  /** @type {Record<string, string>} */
  const next = status ? {status} : {};
  try {
    if (seat) seat.peer.setInfo(next);
    info = next;
    drawRoster();
  } catch (error) {
    if (!(error instanceof EightwayError)) throw error;
    warn(`Your status was not changed: ${explain(error)}`);
  }
}

/** @param {string} id @param {() => void} action */
function onSubmit(id, action) {
  element(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

function start() {
  if (!window.crypto || !crypto.subtle) {
    element("problem").textContent =
      "This page cannot join, because it did not come over HTTPS and " +
      "so the browser withholds WebCrypto. Open it with https://, or at localhost.";
    return;
  }
  field("service").value = link.get("service") || "";
  field("private").checked = link.get("private") === "1";
  element("service-field").hidden = element("key-field").hidden = Boolean(link.get("service"));
  onSubmit("door", join);
  onSubmit("composer", sendText);
  element("leave").onclick = () => showDoor();
  element("attach").onclick = () => field("files").click();
  element("files").onchange = sendFiles;
  element("status").onchange = setStatus;
  element("switch").onclick = () => {
    field("private").checked = !field("private").checked;
    showDoor();
    join();
  };
  addEventListener("hashchange", () => location.reload());
  // A page that is kept for the Back button is only away.
  addEventListener("pagehide", ({persisted}) => seat && !persisted && vacate(seat, false));
  watchLog();
  showDoor();
}

start();
