// A seated core at a relay with passes, and the rights to give it.

import {unhex} from "../src/bytes.js";
import {KEEPING, KNOCKS, PASSES} from "../src/features.js";
import {fromRelay} from "../src/frames.js";
import {FLOW} from "../src/limits.js";
import {makeSession} from "../src/session.js";
import {unpack} from "../src/unpack.js";
import {member, seated, vectors} from "./seat.js";

export const MINA = vectors["peer-id"];
export const PUPIL = fromRelay.decode(unhex(vectors.rights).subarray(4));
export const FREE = {...PUPIL, topics: true, messages: 0, bytes: 0};
export const MUTED = {...FREE, topics: false, files: false, muted: true};
export const TEACHER = {...FREE, role: "teacher", moderate: true};
export const JOINED = {type: "joined", slot: 1, mesh: "red"};
export const FORBIDDEN = {reason: "forbidden"};

export const first = async (stream) => (await stream[Symbol.asyncIterator]().next()).value;
export const pause = () => new Promise(setTimeout);
export const messagesIn = ({batch}) => [...unpack(batch).messages];

/** A core that is seated with Mina at a relay with passes, and has those rights. */
export function withRights(rights, {flow = FLOW, name = "lobby", features = KEEPING | PASSES | KNOCKS} = {}) {
  const seat = seated(flow, name);
  const tell = (...frames) => frames.forEach((frame) => seat.core.handle(frame));
  tell({type: "features", features}, ...(rights ? [rights] : []));
  seat.sent();
  seat.events();
  return {
    ...seat, tell, api: makeSession(seat.session, "00".repeat(16)),
    sent: (type) => seat.sent().filter((frame) => frame.type === type),
    failOver: (...frames) => seat.failOver({type: "features", features}, member, ...frames),
  };
}
