import EightwayWire

/// What the `MemberTable` returns. The order of the changes keeps the
/// promises: a lost seat comes before a gained one, and an introduction before any message.
enum MembershipChange {
  /// The two answers to a join.
  case admitted(Join, Seat)
  case refused(Join, Failure, closesConnection: Bool)
  /// For `Delivery`, which tells this relay's peers.
  case roster(RosterChange)
  /// For `Federation`, which tells other relays.
  case federation(FederationChange)
  /// That peer has no life left here.
  case peerIdle(PeerRun)
  case notice(Notice)
}

/// What a peer is told when it has joined.
struct Seat {
  let record: MemberRecord
  /// Those in the roster that it came with who have left since.
  let departed: [Departure]
  let roster: [Pairing]
}

/// How one member stands to an `other`. At least one of the two is on this relay.
struct Pairing: Equatable {
  let other: Life
  let isOtherLocal: Bool
  /// What may be sent to the other, and what the other may send.
  var outbound = Reach.nothing
  var inbound = Reach.nothing

  var isEmpty: Bool { outbound == .nothing && inbound == .nothing }
}

enum RosterChange {
  /// A life is new, or is now at another relay; nil is this one.
  case hosted(Life, SessionID, at: RelayRunID?)
  /// Its private session has become part of that one.
  case merged(Life, into: SessionID)
  /// What rosters say of it from now on.
  case recorded(MemberRecord)
  /// These members of this relay are to be given its record.
  case listed(Life, to: [Pairing])
  /// It has left the rosters of these members of this relay.
  case unlisted(Departure, from: [Pairing])
  /// Messages between it and each of the others now pass as the pairing says.
  case routed(Life, [Pairing])
  /// It has lost its seat, and its peer is to join again to learn where it sits now.
  case evicted(Life)
  case unmerged(Life, with: Life, Failure)
  /// Another life asks it for entry to its private session.
  case knocked(Life, by: Life)
  case removed(Life, Failure)
}

enum FederationChange {
  /// A member of this relay is new or has changed. A change of info alone may wait, and be merged.
  case claimed(Claim, isOnlyInfo: Bool)
  /// For every relay that shares the service, unless one is named.
  case gone(Departure, to: RelayRunID? = nil)
  case merged(SessionID, into: SessionID, to: RelayRunID? = nil)
  case knocked(Life, by: Life, at: RelayRunID)
  /// That relay's offer is in force, and it is to be told of all this relay's members.
  case agreed(RelayRunID)
  /// A member of a relay that is out of reach was given up, and that relay does not know.
  case abandoned(RelayRunID)
}
