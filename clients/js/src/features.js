// What a client or a relay can do, as a bit set. Unknown bits are ignored.

/** A client that answers the stream and file signals. */
export const TRANSFERS = 1;
/** A client that puts pieces together, and goes on with its transfers after a gap. */
export const RESUME = 8;
/** A client or a relay that echoes marks, and takes slices and releases. */
export const PACING = 16;
/** A client or a relay that knows the frames of keeping, whether or not anything is kept. */
export const KEEPING = 32;
/** A client or a relay that knows the frames of passes and moderation. */
export const PASSES = 64;
/** A client through which nobody enters a private session unless it agrees. */
export const KNOCKS = 128;

export const OWN_FEATURES = TRANSFERS | RESUME | PACING | KEEPING | PASSES | KNOCKS;
/** Those of a client that states none. */
export const IMPLIED_FEATURES = TRANSFERS;

/**
 * A set has up to 53 bits, which is past what the bit operators take.
 * @param {number} features @param {number} feature
 */
export const hasFeature = (features, feature) => Math.floor(features / feature) % 2 === 1;
