// Sizes are in bytes and times in milliseconds. These are the protocol's.
export const HANDSHAKE_FRAME = 2048;
export const FRAME = 4456448;
export const MESSAGE = 4 << 20;
export const BATCH = 4195328;
export const LABEL = 16384;
export const REASON = 63;
export const EXPLANATION = 1024;
export const PIECE = 64000;
export const FIRST_CREDIT = 65536;
export const OPEN_TRANSFERS = 1024;
export const SESSION_PEERS = 1024;
export const ROSTER = 65536;
export const DEPARTED = 4096;
export const LARGEST_MESH = 8;
export const LONGEST_INVITATION = 24 * 3600 * 1000;
/** The longest that timeouts and windows allow for. */
export const LONGEST_ROUND_TRIP = 3000;
/** How long a client bears a silent relay, and a relay a silent client, besides 4 round trips. */
export const RELAY_SILENCE = 6000;
export const CLIENT_SILENCE = 10000;
export const MERGE_RETRY = 250;
export const RECORD_FIELDS = 32;
export const FIELD_VALUE = 256;
/** For one recipient, while it is stuck. */
export const HELD_SIGNALS = 65536;
/** Of senders that have gone and may return. */
export const UNFINISHED_MESSAGES = 16;
export const KEY = 255;
export const HIGHEST_VERSION = 2 ** 50;
/** The most topics that a reader of history may list, and latest messages that it may start with. */
export const QUERY_TOPICS = 64;
export const QUERY_LAST = 100000;
export const LOGS = 16384;
/** How far a read, a fetch or a share may run ahead of whoever takes its bytes. */
export const STORE_WINDOW = 1 << 20;
/** On one connection. */
export const OPEN_SHARES = 4;
/** Of a pass. */
export const CLAIMS = 1024;

// These are tuning.
/** Under the relay's 2 s, so that its pings alone keep ours going when timers are throttled. */
export const HEARTBEAT = 1500;
/** How long each answer may take in a handshake or a first join. */
export const STEP_TIME = 10000;
export const SOCKET_MESSAGE = 64 << 10;
/** A pause stops messages but not roster changes. An app that never reads ends here. */
export const OVERFLOW = 256 << 20;
export const CREDIT = 4 << 20;
export const LARGEST_BLOB = 1 << 30;
/** In one session. The rest queue. */
export const OPEN_FETCHES = 32;

/** @typedef {typeof FLOW} FlowLimits */

/** Only tests use others, so that a short run reaches each. */
export const FLOW = {
  /** How much a sender may have unconfirmed in one session. Part of the protocol. */
  window: 8 << 20,
  /** A new batch starts once one is this large, and a larger message goes in pieces. */
  batch: 64 << 10,
  /** Batches are handed to the socket only while less than this waits on it. */
  congestion: 256 << 10,
  /** What is sent at a time on a slow path. With its headers it fits one packet. */
  slice: 1200,
  /** The most that is on its way to the relay, however fast and long the path is. */
  inFlight: 4 << 20,
  acknowledgedAhead: 1 << 20,
  /** With this much unread, a receiver asks for a pause. */
  unread: 4 << 20,
  /** With this many provoked `reject`s waiting, a peer that provokes another is refused. */
  provokedRejects: 65536,
  /** How many files may be offered to one peer and unfinished. Further offers wait. */
  offeredFiles: 512,
  /** How many files from one peer have credit at a time. Further reads wait. */
  acceptedFiles: 16,
};
