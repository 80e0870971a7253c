// What a sender says of a batch, for a box that keeps it.

import {EightwayError} from "./error.js";

/**
 * @typedef {{kind: number, key: string, version: number}} Note
 *   Of the writes to one key, the highest version wins.
 */

/** The kinds of note. */
export const PLAIN = 0;
export const VALUE = 1;
export const REMOVAL = 2;
export const RECEIPT = 3;
export const FILE = 4;
export const FORGOTTEN = 5;

/** @type {Note} Messages for the whole session, even if their audience lists only some. */
export const FOR_SESSION = {kind: PLAIN, key: "", version: 0};

/** @param {Note} note */
export const isKeyed = ({kind}) => kind === VALUE || kind === REMOVAL;

/** @param {Note | null} [note] */
export const isOnlyForBox = (note) => !!note && (note.kind === REMOVAL || note.kind === RECEIPT);

export const relayCannotKeep = () =>
  new EightwayError("unsupported", "the relay is too old to keep anything");

export const neverKept = () => new EightwayError("not_kept", "a private session is never kept");
