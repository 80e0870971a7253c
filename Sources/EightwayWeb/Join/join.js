// The door: who joins which session, and what happens when they leave it.

import {Peer} from "./eightway/index.js";
import {lastMesh, wasIn} from "./journal.js";
import {discard, forget, holderOf, identityOf, isRemembered, personFor} from "./person.js";
import {recall, recallKey, remember, update} from "./person.js";
import {Room} from "./room.js";
import {isSocketBlocked, joinOptions, takePrivateSeat, takeSeat, vacate} from "./seat.js";
import {watch} from "./storage.js";
import {sessionOf} from "./text.js";
import {ask, element, explain, field, isolated, make, reasonOf, showState} from "./view.js";

/** @typedef {import("./person.js").Person} Person */

const EXCLUSIONS = new Map([
  ["forbidden", "your pass does not allow this session"],
  ["kicked", "a moderator removed you"],
  ["banned", "a moderator has banned you"],
  ["expired", "your pass has expired, so ask for a new one"],
  ["replaced", "you have opened it in another tab. Join to use this one"],
]);
const BLOCKED =
  "the box answers, but no WebSocket gets through. If there is a proxy, it must pass on the Upgrade header";

// The fragment is never sent to a server, which is why the key rides there.
const link = new URLSearchParams(location.hash.slice(1) || Object(recall()).link || "");
/** @type {{room: Room, person: Person} | null} */
let stay = null;

/** @param {unknown} error */
const explainExclusion = (error) => EXCLUSIONS.get(`${reasonOf(error)}`) || explain(error);
const service = () => field("service").value.trim().toLowerCase();
const typedName = () => field("name").value.trim();
const key = () => field("key").value.trim() || link.get("key") || recallKey(service(), typedName());
const candidate = () => personFor(typedName(), service(), key());
const home = () =>
  `${service()}/${field("private").checked ? "*private" : link.get("session") || "lobby"}`.normalize();
const isWide = () => matchMedia("(min-width: 701px)").matches;
/** @param {string} status @returns {Record<string, string>} */
const infoOf = (status) => (status ? {status} : {});

/** @param {string} name @param {string} prefix What a phone has no room for. */
function showTitle(name, prefix = "") {
  element("title-service").textContent = prefix;
  element("title-name").textContent = name;
  document.title = prefix + name;
}

const showLink = () => history.replaceState(null, "", `#${link}`);

async function join() {
  if (element("join").hasAttribute("aria-disabled")) return;
  element("join").setAttribute("aria-disabled", "true");
  element("problem").textContent = "";
  showState("connecting");
  const secret = key();
  const person = candidate();
  try {
    const {name, status} = person;
    const peer = await Peer.create({name, info: infoOf(status), identity: await identityOf(person)});
    const options = joinOptions(secret, link.getAll("relay"));
    const seat = field("private").checked
      ? await takePrivateSeat(peer, service(), options)
      : await takeSeat(peer, home(), isRemembered(person) ? lastMesh(home()) : "", options);
    await settleIn(person, secret);
    showRoom(new Room(seat, infoOf(status), onEnd), person);
  } catch (error) {
    discard(person);
    if (["bad_key", "expired"].includes(`${reasonOf(error)}`)) element("key-field").hidden = false;
    showDoor(`Could not join: ${await isSocketBlocked(error) ? BLOCKED : explainExclusion(error)}.`);
  }
  element("join").removeAttribute("aria-disabled");
}

/** @param {Person} person @param {string} secret */
async function settleIn(person, secret) {
  link.set("service", service());
  if (field("private").checked) link.set("private", "1");
  else link.delete("private");
  person.link = `${new URLSearchParams([...link].filter(([name]) => name !== "key"))}`;
  const isKept = await remember(person, service(), secret);
  // A pass is one person's, so it must not stay in an address that may be copied or shown.
  if (isKept && (secret.startsWith("ewp1-") || secret !== link.get("key"))) link.delete("key");
  if (isKept) field("key").value = "";
  showLink();
}

/** @param {Room} room @param {Person} person */
function showRoom(room, person) {
  const {session, browser} = room.seat;
  stay = {room, person};
  element("room").hidden = element("leave").hidden = false;
  element("door").hidden = true;
  element("around").hidden = !browser;
  element("people").toggleAttribute("open", isWide());
  element("switch").textContent = browser ? "Go to the open session" : "Start a private session";
  field("status").value = person.status;
  showTitle(browser ? "private" : session.name, `${session.service} / `);
  room.start();
  (element("composer").hidden ? element("log") : element("text")).focus();
}

/** @param {boolean | null} isIn As `Room.close` takes it. */
function leave(isIn) {
  if (!stay) return;
  stay.room.close(isIn);
  vacate(stay.room.seat, true);
  stay = null;
  // It may have been for one person, and the next stay starts with everyone.
  field("text").value = "";
}

/** @param {unknown} error */
function onEnd(error) {
  // The other tab has the journal now.
  leave(reasonOf(error) === "replaced" ? null : false);
  showDoor(`You are no longer in the session: ${explainExclusion(error)}.`);
}

function showDoor(problem = "") {
  element("room").hidden = element("leave").hidden = true;
  element("door").hidden = false;
  element("problem").textContent = problem;
  showTitle(link.get("service") || "Eightway");
  showState("");
  showName();
  field("name").focus();
}

/** Says whose pass it is, and whom joining would make this device forget. */
function showName() {
  const [known, holder, name] = [recall(), holderOf(key()), field("name")];
  if (holder || name.readOnly) name.value = holder || "";
  name.readOnly = holder !== null;
  element("name-label").textContent = holder ? "The name on your pass" : "Your name";
  element("private-field").hidden = key().startsWith("ewp1-") && !field("private").checked;
  element("forget-at-door").hidden = !known;
  if (!known) return element("remembered").replaceChildren();
  const isSame = isRemembered(candidate());
  element("forget-at-door").textContent = isSame ? "Forget me on this device" : "Forget them now";
  element("remembered").replaceChildren("This device remembers ", isolated(known.name),
    isSame ? "." : ". Joining as someone else removes their pass, messages and files from it.");
}

async function forgetPerson() {
  const known = recall();
  const warning = "This removes the name, the pass, and the messages and files that are only on this device.";
  if (!await ask(["Forget ", isolated(known ? known.name : "me"), "?"], [make("p", {}, warning)], ["Forget"])) return;
  const isOwnLink = stay !== null || isRemembered(candidate());
  leave(null);
  await forget();
  if (isOwnLink) clearDoor();
  showDoor();
}

function clearDoor() {
  link.delete("key");
  showLink();
  for (const id of ["name", "key", "status"]) field(id).value = "";
}

async function goElsewhere() {
  if (!stay) return;
  const {session, moderation} = stay.room;
  const heard = session.roster.map((member) => member.home).filter((each) => moderation.allows(each));
  const names = new Set([...(session.rights.sessions || []), ...heard.map(sessionOf)]);
  const options = [...names].filter((name) => name !== session.name && !name.includes("*")).sort();
  const input = /** @type {HTMLInputElement} */ (make("input",
    {list: "sessions", required: "", maxlength: "63", autocapitalize: "off", value: options[0] || ""}));
  const list = make("datalist", {id: "sessions"}, ...options.map((value) => make("option", {value})));
  if (!await ask(["Go to another session"], [make("label", {}, "Its name", input), list], ["Go"])) return;
  const name = input.value.trim();
  if (!moderation.allows(`${session.service}/${name}`)) {
    return stay && stay.room.log.warn("Your pass does not allow ", isolated(name));
  }
  link.set("session", name);
  moveOn(false);
}

/** @param {boolean} isPrivate */
function moveOn(isPrivate) {
  field("private").checked = isPrivate;
  leave(true);
  showDoor();
  join();
}

function setStatus() {
  if (!stay) return;
  const {room, person} = stay;
  const status = field("status").value.trim();
  try {
    room.peer.setInfo(infoOf(status));
  } catch (error) {
    return room.log.warn(`Your status was not changed: ${explain(error)}`);
  }
  room.info = infoOf(status);
  room.draw();
  update(Object.assign(person, {status}));
}

function start() {
  element("loading").remove();
  if (!window.crypto || !crypto.subtle) {
    element("problem").textContent =
      "This page cannot join, because it did not come over HTTPS and " +
      "so the browser withholds WebCrypto. Open it with https://, or at localhost.";
    return;
  }
  const known = recall();
  field("service").value = link.get("service") || "";
  field("name").value = known && !known.isNamedByPass ? known.name : "";
  field("private").checked = link.get("private") === "1";
  element("service-field").hidden = element("key-field").hidden = Boolean(link.get("service"));
  element("door").oninput = showName;
  element("door").onsubmit = (event) => {
    event.preventDefault();
    join();
  };
  element("leave").onclick = () => {
    leave(false);
    showDoor();
  };
  element("forget").onclick = element("forget-at-door").onclick = forgetPerson;
  element("elsewhere").onclick = goElsewhere;
  // With a phone's keyboard up there is no room for both.
  element("text").onfocus = () => isWide() || element("people").removeAttribute("open");
  element("skip-down").onclick = () => element(element("composer").hidden ? "log" : "to").focus();
  element("skip-up").onclick = () => element("people-title").focus();
  element("status").onchange = setStatus;
  element("switch").onclick = () => moveOn(!field("private").checked);
  watch("person", () => {
    if (stay && isRemembered(stay.person)) return;
    if (stay || !recall()) clearDoor();
    leave(null);
    showDoor(`${element("problem").textContent}`);
  });
  addEventListener("hashchange", () => location.reload());
  addEventListener("pagehide", ({persisted}) => {
    if (stay) stay.room.journal.write(true);
    // A page that is kept for the Back button is only away.
    if (stay && !persisted) vacate(stay.room.seat, false);
  });
  showDoor();
  if (wasIn(home()) && isRemembered(candidate())) join();
}

start();
