import EightwayWire

/// A piece of work that waits for its turn. None takes much longer than one frame.
enum Job {
  /// To go on with what a connection has sent.
  case read(Connection)
  case write(Connection)
  /// To close it, if it still holds memory that others need.
  case reclaim(Connection)
  indirect case datagram(PeerConnection, PeerFrame, cost: Int)
  indirect case feed(MirrorOrigin, ChannelFrame, cost: Int)
  case chore(Chore)
}

/// The relay's own work. Each kind has a share, and is done a step at a time.
enum Chore: Int, CaseIterable {
  case keepAlives, delayedWrites, uploads, info, grace, patience, relays
  case reviews, expulsions, allowances, mirrors, status, keeping, expiries, rates, sanctions

  /// `allCases` would allocate on every turn.
  static let all = allCases
}
