export class EightwayError extends Error {
  /** @param {string} reason @param {string} message */
  constructor(reason, message) {
    super(message);
    this.name = "EightwayError";
    this.reason = reason;
  }
}

/** @param {string} message */
export const invalid = (message) => new EightwayError("invalid", message);

/** @param {string} message */
export const violation = (message) => new EightwayError("protocol", message);

/** @param {unknown} error @param {string} reason For an error that has none of its own. */
export function asError(error, reason) {
  if (error instanceof EightwayError) return error;
  return new EightwayError(reason, error instanceof Error ? error.message : String(error));
}

/** @param {string} what @param {number} size @param {number} limit */
export function checkSize(what, size, limit) {
  if (size <= limit) return;
  throw new EightwayError("too_large", `${what} is ${size} bytes, but the limit is ${limit}`);
}
