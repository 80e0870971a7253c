import {EMPTY, Writer} from "./bytes.js";
import {EightwayError, violation} from "./error.js";
import {fromPeer} from "./frames.js";
import {publicBytes} from "./identity.js";

/**
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {object} Credentials
 * @property {string} service
 * @property {CryptoKeyPair} keyPair
 * @property {Uint8Array | null} key The service key, or the secret of a pass.
 * @property {Uint8Array} [claims] Those of the pass.
 * @typedef {{meshSize: number, grace: number}} Terms
 * @typedef {{write(bytes: Uint8Array): void, read(): Promise<Frame>}} Line
 */

const VERSION = 1;
const PEER_ROLE = 1;

/** @param {Frame} frame @param {string} type */
function expect(frame, type) {
  if (frame.type !== type) throw violation(`the relay sent ${frame.type} in place of ${type}`);
  return frame;
}

/**
 * Proves this peer to a relay and, if there is a key, the relay to this peer.
 * @param {Line} line
 * @param {Credentials} credentials
 * @param {Uint8Array} nonce
 * @param {Uint8Array} binding
 * @returns {Promise<Terms>}
 */
export async function shakeHands(line, {service, keyPair, key, claims}, nonce, binding) {
  const {subtle} = crypto;
  const publicKey = await publicBytes(keyPair);
  const hello = fromPeer.frame({
    type: "hello", lowest: VERSION, highest: VERSION, role: PEER_ROLE, service, publicKey, nonce,
    ...(claims && {claims}),
  });
  line.write(hello);

  const challenge = expect(await line.read(), "challenge");
  if (challenge.version !== VERSION) {
    throw new EightwayError("version", `the relay chose version ${challenge.version}`);
  }
  if (challenge.needsKey !== Boolean(key)) {
    throw new EightwayError("bad_key", key
      ? `a key was given, but the relay serves ${service} as open and cannot prove it`
      : `${service} needs a key, and none was given`);
  }
  /** @param {string} purpose */
  const transcript = (purpose) =>
    new Writer().text(`eightway ${purpose}`).raw(hello.subarray(5))
      .uint(VERSION).bytes(challenge.nonce).bytes(binding).written;

  const hash = "SHA-256";
  const secret =
    key && (await subtle.importKey("raw", key, {name: "HMAC", hash}, false, ["sign", "verify"]));
  const signature = new Uint8Array(
    await subtle.sign({name: "ECDSA", hash}, keyPair.privateKey, transcript("identity")));
  const keyProof =
    secret ? new Uint8Array(await subtle.sign("HMAC", secret, transcript("peer key"))) : EMPTY;
  line.write(fromPeer.frame({type: "proof", signature, keyProof}));

  const welcome = expect(await line.read(), "welcome");
  if (secret && !(await subtle.verify("HMAC", secret, welcome.keyProof, transcript("relay key")))) {
    throw new EightwayError("bad_key", `the relay does not hold the key of ${service}`);
  }
  return {meshSize: welcome.meshSize, grace: welcome.grace};
}
