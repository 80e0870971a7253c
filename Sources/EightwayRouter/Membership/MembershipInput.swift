import EightwayWire

/// Everything that can happen to the `MemberTable`. One that names a life which the table does not
/// have is ignored.
enum MembershipInput {
  // From this relay's peers.
  case join(Join)
  case leave(Life, shortfalls: [Shortfall])
  /// If `isReconnecting`, the peer is expected back at once, here or at another relay.
  case connectionLost(Life, isReconnecting: Bool)
  case info(PeerRun, VersionedInfo)
  case merge(Life, with: [Life])

  // From other relays.
  case claim(Claim, from: RelayRunID)
  case gone(Life, Reason, shortfalls: [Shortfall], from: RelayRunID)
  case sessionsMerged(SessionID, SessionID)
  case knock(on: Life, by: Life)
  /// A channel has opened with that relay's offer.
  case offer(from: RelayRunID, Agreement, clock: Int)
  case reachability(RelayRunID, isReachable: Bool)
  case channelRestarted(RelayRunID)
  case relayForgotten(RelayRunID)

  // From this relay.
  /// The config no longer admits that peer.
  case expel(PeerRun, Failure)
  /// That life of this relay's may no longer be in its session.
  case end(Life, Failure)
  /// It is passed over if the mesh is full by now.
  case move(Life, to: Label)
  case policy(Policy)
  /// `nextDeadline` has come. It deals with one member.
  case deadline
  /// Brings one member up to date with an input that concerned many, while `reviews` has any.
  case review
}

/// A `join` frame, with what is known of the peer that sent it.
struct Join {
  let request: JoinRequest
  let peer: PeerRun
  /// The number of the connection that it came on.
  let attachment: Int
  let name: DisplayName
  var info: VersionedInfo
  let features: Features
  /// Why the relay has no room for another member of this service, if it has none.
  var shortage: Failure?
  var rights: Rights?

  var life: Life { Life(peer: peer.id, number: request.life) }
  /// Whether the life has been seated before, here or elsewhere.
  var isReturning: Bool { request.lastMesh != nil }
}
