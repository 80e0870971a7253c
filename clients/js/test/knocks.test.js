// Who may enter a private session, with the test in the place of the relay.

import assert from "node:assert/strict";
import test from "node:test";
import {PRIVATE} from "../src/names.js";
import {JOINED, withRights} from "./rights.js";
import {life} from "./seat.js";
import "./support.js";

const ADA = "ad".repeat(16);
const [ADA_ONE, ADA_TWO] = ["01", "02"].map((number) => ADA + number.repeat(8));

function inPrivate(name = PRIVATE) {
  const seat = withRights(null, {name});
  /** Whether the client answers a knock of that life. */
  function admits(life) {
    seat.sent();
    seat.tell({type: "knock", slot: 1, life});
    return seat.sent("merge").some(({lives}) => String(lives) === life);
  }
  return {...seat, admits};
}

test("an invitation admits one life of the invited peer, while it is open", () => {
  const {session, clock, admits} = inPrivate();
  assert(!admits(ADA_ONE));
  session.invitations.expect({id: ADA}, 1, 1000).catch(() => {});
  assert(!admits("ee".repeat(24)));
  assert.deepEqual([ADA_ONE, ADA_TWO, ADA_ONE].map(admits), [true, false, true]);
  clock.now = 1000;
  assert(!admits(ADA_ONE));
});

test("an accepted invitation admits only the life that invited", () => {
  const {session, admits} = inPrivate();
  session.invitations.accept({member: {snapshot: {id: ADA}}, life: ADA_ONE, deadline: 1000});
  assert.deepEqual([ADA_TWO, ADA_ONE].map(admits), [false, true]);
});

test("a member may come back after an outage, but not after leaving or a refusal", () => {
  const reasons = {timeout: true, unknown_service: true, left: false, kicked: false, replaced: false};
  for (const [reason, mayReturn] of Object.entries(reasons)) {
    const {tell, admits} = inPrivate();
    assert(admits(life));
    tell({type: "left", slot: 1, life, reason, acked: 0, due: 0});
    assert.equal(admits(life), mayReturn, reason);
  }
  const {signal, admits} = inPrivate();
  signal({type: "refuse"});
  assert(!admits(life));
  assert(!inPrivate("lobby").admits(life));
});

test("a missing member is asked to merge, unless it is refused", () => {
  for (const isRefused of [false, true]) {
    const {signal, attach, tell, sent} = inPrivate();
    if (isRefused) signal({type: "refuse"});
    attach();
    tell(JOINED);
    assert.deepEqual(sent("merge").flatMap(({lives}) => lives), isRefused ? [] : [life]);
  }
});

test("an invitation fails if the life that knocked cannot be merged", async () => {
  const {session, core, clock, tell, admits} = inPrivate();
  const inviting = session.invitations.expect({id: ADA}, 1, 1000);
  assert(admits(ADA_ONE));
  tell({type: "unmerged", slot: 1, life: ADA_TWO, reason: "busy", message: ""});
  tell({type: "unmerged", slot: 1, life: ADA_ONE, reason: "full", message: ""});
  clock.now = 1000;
  core.turn();
  await assert.rejects(inviting, {reason: "full"});
});
