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
    /// How often its channel has started over.
    var channel = 0
  }

  let runID: RelayRunID
  var policy: Policy
  var members: [Life: Member] = [:]
  var sessions: [SessionID: Session] = [:]
  var livesByPeer: [PeerRun: [Life]] = [:]
  var relays: [RelayRunID: Relay] = [:]
  /// This relay's own members, without advertisers and browsers.
  var seatCount = 0
  var bridges = BridgeMap()
  var departures = Departures()
  /// Where each private session went, for claims that were made before their relay knew.
  var successors = BoundedMap<SessionID, SessionID>(capacity: 16_384)
  /// Until when each knock on a member of this relay may be answered.
  var knocks = BoundedMap<Knock, Instant>(capacity: 16_384)
  var clock = StampClock()
  var deadlines = Deadlines<Life>()
  /// This relay's own members that are away, by service, and longest away first.
  var absent: [ServiceType: BoundedMap<Life, Void>] = [:]
  /// Those that wait for `review`, and of those the ones whose bridges have changed.
  var reviews = Queue<Life>()
  var outdated: Set<Life> = []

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
    _ = bridges.set(policy.bridges, of: nil)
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
      relays[relay]?.channel += 1
      queueReviews(of: lives(at: relay))
    case .relayForgotten(let relay): forget(relay)
    case .expel(let peer, let failure):
      for life in livesByPeer[peer] ?? [] { remove(life, because: failure) }
    case .end(let life, let failure): remove(life, because: failure)
    case .move(let life, let mesh): move(life, to: mesh)
    case .knock(let life, let visitor):
      if members[life]?.isLocal == true { knock(on: life, by: visitor) }
    case .policy(let policy): setPolicy(policy)
    case .deadline: if let life = deadlines.takeDue(at: now) { advanceGrace(of: life) }
    case .review: reviewNext()
    }
    while let (life, standing) = displaced.oldest { relocate(life, lostAs: standing) }
    if let join = unansweredJoin.take() { answer(join) }
    return exchange(&changes, with: [])
  }

  func members(in session: SessionID) -> [Member] {
    sessions[session]?.lives.compactMap { members[$0] } ?? []
  }

  /// The lives of one ID in one session.
  func twins(_ id: NodeID, in session: SessionID) -> [Member] {
    sessions[session]?.lives(of: id).compactMap { members[$0] } ?? []
  }

  /// Earliest first, so that the order does not vary from run to run.
  func lives(where isWanted: (Member) -> Bool) -> [Life] {
    members.values.compactMap { isWanted($0) ? Precedence.SeatOrder($0) : nil }.sorted().map(\.life)
  }

  func members(where isWanted: (Member) -> Bool) -> [Member] {
    lives(where: isWanted).compactMap { members[$0] }
  }
}
