// Draws the page. Text from peers only ever becomes text nodes.

/** @typedef {import("./eightway/index.js").Member} Member */

const LOG_ENTRIES = 1000;
const SHOWN_CHARACTERS = 4000;

let isFollowing = true;
let isScrollDue = false;

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const field = (id) => /** @type {HTMLInputElement} */ (element(id));

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {(Element | string)[]} children
 */
export function make(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * A peer's text, which must not turn the direction of what follows it.
 * @param {string} text
 */
export const isolated = (text) => make("bdi", {}, text);

/** @param {string} text @param {number} most */
export const clipped = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

/** @param {string} text @param {string} label @param {() => void} onClick */
export function button(text, label, onClick, isMain = false) {
  const made =
    make("button", {type: "button", "aria-label": label, class: isMain ? "main" : ""}, text);
  made.onclick = onClick;
  return made;
}

/** @param {unknown} error */
export const explain = (error) => clipped(error instanceof Error ? error.message : `${error}`, 300);

/** @param {string} text */
export function showState(text) {
  element("state").textContent = text;
  element("state").classList.toggle("live", text === "connected");
}

/** The log follows its end, unless the reader has scrolled back. */
export function watchLog() {
  const log = element("log");
  let lastTop = 0;
  log.onscroll = () => {
    const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    if (isAtEnd || log.scrollTop < lastTop) isFollowing = isAtEnd;
    lastTop = log.scrollTop;
  };
  // As when a phone's keyboard comes up.
  new ResizeObserver(keepPlace).observe(log);
}

export function scrollToEnd() {
  isFollowing = true;
  keepPlace();
}

/** Once for a whole burst of messages, since each scroll lays the page out. */
function keepPlace() {
  if (isScrollDue) return;
  isScrollDue = true;
  requestAnimationFrame(() => {
    isScrollDue = false;
    if (isFollowing) element("log").scrollTop = element("log").scrollHeight;
  });
}

/**
 * The oldest entry makes way, unless it still has something to act on.
 * @param {string} kind @param {(Element | string)[]} children
 */
export function addEntry(kind, ...children) {
  const log = element("log");
  const entry = make("div", {class: `entry ${kind}`}, ...children);
  log.append(entry);
  keepPlace();
  const oldest = log.childElementCount > LOG_ENTRIES && log.querySelector(".entry:not(.kept)");
  if (oldest) oldest.remove();
  return entry;
}

/** @param {Element} entry One that has `.actions`. @param {HTMLElement[]} actions */
export function setActions(entry, ...actions) {
  const row = /** @type {Element} */ (entry.querySelector(".actions"));
  const hadFocus = row.contains(document.activeElement);
  row.replaceChildren(...actions);
  keepPlace();
  entry.classList.toggle("kept", actions.length > 0);
  if (hadFocus) (actions[0] || element("log")).focus();
}

/** @param {(Element | string)[]} words */
export const note = (...words) => addEntry("note", ...words);

/** @param {(Element | string)[]} words */
export const warn = (...words) => addEntry("note bad", ...words);

/** @param {(Element | string)[]} heading @param {string} text @param {boolean} isOwn */
export function showMessage(heading, text, isOwn) {
  const body = make("p", {dir: "auto"}, clipped(text, SHOWN_CHARACTERS));
  return addEntry(isOwn ? "message own" : "message", make("small", {}, ...heading), body);
}

/** @param {Member} member */
export function person({name, info, isAway}, isOwn = false) {
  const pairs =
    Object.entries(info).map(([key, value]) => (key === "status" ? value : `${key}=${value}`));
  return make("li", {class: `person${isOwn ? " own" : ""}${isAway ? " away" : ""}`},
    make("span", {class: "face", "aria-hidden": "true"}, [...name.trim().toUpperCase()][0] || ""),
    make("div", {},
      make("bdi", {class: "name"}, name), " ", make("em", {}, isOwn ? "you" : isAway ? "away" : ""),
      make("small", {class: "info"}, isolated(pairs.join(", ")))));
}

/** @param {Member} own @param {Member[]} roster */
export function showRoster(own, roster) {
  const sorted = [...roster].sort((a, b) => a.name.localeCompare(b.name));
  /** @type {Map<string, HTMLElement[]>} */
  const meshes = new Map();
  for (const member of [own, ...sorted]) {
    const place = member.mesh === null ? "No seat" : `Mesh ${member.mesh}`;
    const title = member.home === own.home ? place : `${place} of ${member.home}`;
    meshes.set(title, [...(meshes.get(title) || []), person(member, member === own)]);
  }
  element("meshes").replaceChildren(...[...meshes].map(([title, people]) =>
    make("section", {}, make("h3", {}, title), make("ul", {}, ...people))));
  element("count").textContent =
    roster.length === 0 ? "Only you are here" : `${roster.length + 1} here`;
  showRecipients(sorted);
}

/** @param {Member[]} roster */
function showRecipients(roster) {
  const select = /** @type {HTMLSelectElement} */ (element("to"));
  const chosen = select.value || "session";
  const names = new Map([["session", "Everyone"], ["mesh", "My mesh"]]);
  for (const {id, name} of roster) names.set(id, name);
  // Falling back to everyone would publish a message that was meant for one.
  if (!names.has(chosen)) names.set(chosen, "Someone who left");
  const shown = [...select.options].map(({value, textContent}) => [value, textContent]);
  if (JSON.stringify(shown) === JSON.stringify([...names])) return;
  select.replaceChildren(...[...names].map(([value, name]) => make("option", {value}, name)));
  select.value = chosen;
}
