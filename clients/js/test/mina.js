// A core whose relay and other members are played by the test.

import {setImmediate as settled} from "node:timers/promises";
import {OWN_FEATURES, PACING} from "../src/features.js";
import {SIGNALS} from "../src/frames.js";
import {FLOW} from "../src/limits.js";
import {makeSession} from "../src/session.js";
import {parseSignal, unpack} from "../src/unpack.js";
import {life, member, seated, vectors} from "./seat.js";

export const MINA = vectors["peer-id"];
export const mina = {...member, features: OWN_FEATURES};
export const other = (number, features = OWN_FEATURES) =>
  ({...member, life: `${number}`.padStart(32, "0") + "00".repeat(8), mesh: `${number}`, features});
export const idOf = ({life}) => life.slice(0, 32);

/** A seated core, with Mina a client of this version. */
export function withMina(limits = {}) {
  const seat = seated({...FLOW, ...limits});
  const {core, clock, session, sent, events} = seat;
  const relay = (type, fields) => core.handle({type, slot: 1, life, ...fields});
  const batches = () => sent().filter(({type}) => type === "send").map((frame) => {
    const {kind, messages} = unpack(frame.batch);
    return {...frame, kind, messages: [...messages]};
  });
  const signalled = () => batches().filter(({kind}) => kind === SIGNALS)
    .flatMap(({messages}) => messages.map(parseSignal));
  async function pass(seconds) {
    for (let count = 0; count < seconds; count++) {
      clock.now += 1000;
      core.turn();
      await settled();
    }
  }
  const told = () => events().map(({type, message}) => (message ? message.text : type));
  core.handle(mina);
  sent();
  return {...seat, api: makeSession(session), relay, batches, signalled, pass, told};
}

/** The same, behind a relay that paces, which has echoed the first mark after that long. */
export function paced(roundTrip = 0) {
  const seat = withMina();
  seat.relay("features", {features: PACING});
  const [{number}] = seat.sent();
  seat.clock.now += roundTrip;
  seat.relay("echo", {number});
  return seat;
}

export const types = (frames) => frames.map(({type}) => type).join(" ");
