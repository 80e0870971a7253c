import {EightwayError} from "../src/index.js";

/** @param {string} message */
export const invalid = (message) => new EightwayError("invalid", message);

/**
 * An error as the fields of a line.
 * @param {Error & {reason?: string}} error
 */
export const failure = (error) => ({reason: error.reason || "file", message: error.message});
