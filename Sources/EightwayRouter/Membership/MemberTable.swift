import EightwayWire

/// Every member that this relay knows, its own and other relays', as plain values.
///
/// `apply` is the only way to change it. An input edits some claims (`LocalMembers`,
/// `RemoteMembers`, `PrivateSessions`, `Grace`), `Settlement` works out who then wins each seat
/// and identity, and `RosterDiff` says who is to be told what. All of that is returned in order.
struct MemberTable {
  /// What the table needs to know of another relay.
  struct Relay {
    var agreement: Agreement?
    var isReachable = false
    var memberCount = 0
  }

  let runID: RelayRunID
  var policy: Policy
  var members: [Life: Member] = [:]
  var sessions: [SessionID: Session] = [:]
  var livesByPeer: [PeerRun: [Life]] = [:]
  var relays: [RelayRunID: Relay] = [:]
  /// This relay's own members, without advertisers and browsers.
  var seatCount = 0
  var bridges: BridgeMap
  var departures = Departures()
  /// Where each private session went, for claims that were made before their relay knew.
  var successors = BoundedMap<SessionID, SessionID>(capacity: 16_384)
  var clock = StampClock()
  var deadlines = Deadlines<Life>()

  // These last for one call of `apply`.
  var now = Instant.zero
  var changes: [MembershipChange] = []
  /// This relay's members that have lost to other claims, and how. They are dealt with last, so
  /// that no member vanishes in the middle of an input.
  var displaced = BoundedMap<Life, Member.Standing>(capacity: .max)
  /// It is answered after that, when the roster is final.
  var unansweredJoin: Join?

  init(runID: RelayRunID, policy: Policy) {
    (self.runID, self.policy) = (runID, policy)
    bridges = BridgeMap(rules: policy.bridges.map { (nil, $0) }, sessions: [])
  }

  mutating func apply(_ input: MembershipInput, now: Instant) -> [MembershipChange] {
    self.now = now
    clock.start(at: now)
    switch input {
    case .join(let join): self.join(join)
    case .leave(let life, let shortfalls):
      remove(life, because: Failure(.left, "the peer left"), shortfalls: shortfalls)
    case .connectionLost(let life, let isReconnecting): lose(life, isReconnecting: isReconnecting)
    case .info(let peer, let info): setInfo(of: peer, to: info)
    case .merge(let life, let lives): merge(life, with: lives)
    case .claim(let claim, let relay): take(claim, from: relay)
    case .gone(let life, let reason, let shortfalls, let relay):
      gone(life, because: reason, shortfalls: shortfalls, says: relay)
    case .sessionsMerged(let first, let second): merge(first, second)
    case .offer(let relay, let agreement, let clock): agree(agreement, with: relay, clock: clock)
    case .reachability(let relay, let isReachable): setReachable(relay, isReachable)
    case .channelRestarted(let relay):
      for life in lives(at: relay) { markUnconfirmed(life, at: relay) }
    case .relayForgotten(let relay): forget(relay)
    case .expel(let peer, let failure):
      for life in livesByPeer[peer] ?? [] { remove(life, because: failure) }
    case .policy(let policy): setPolicy(policy)
    case .deadline: while let life = deadlines.takeDue(at: now) { advanceGrace(of: life) }
    }
    while let (life, standing) = displaced.oldest { relocate(life, lostAs: standing) }
    if let join = unansweredJoin.take() { answer(join) }
    return exchange(&changes, with: [])
  }

  var nextDeadline: Instant { deadlines.next }

  func members(in session: SessionID) -> [Member] {
    sessions[session]?.lives.compactMap { members[$0] } ?? []
  }

  /// The lives of one ID in one session.
  func twins(_ id: NodeID, in session: SessionID) -> [Member] {
    sessions[session]?.lives(of: id).compactMap { members[$0] } ?? []
  }

  /// Earliest first, so that the order does not vary from run to run.
  func members(where isWanted: (Member) -> Bool) -> [Member] {
    members.values.filter(isWanted).sorted { Precedence.SeatOrder($0) < Precedence.SeatOrder($1) }
  }

  /// In an order that does not vary from run to run.
  var sessionIDs: [SessionID] {
    sessions.keys.map { ($0.description, $0) }.sorted { $0.0 < $1.0 }.map(\.1)
  }
}
