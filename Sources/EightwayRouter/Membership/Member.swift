import EightwayWire

/// One run of a client in one service, which may have a life in several sessions.
struct PeerRun: Hashable {
  let service: ServiceType
  let id: NodeID
  let run: UInt64
}

/// One life in the table: a peer in a session, on this relay or another.
struct Member: Equatable {
  enum Home: Equatable {
    /// `namedMesh` is the one that it asked for, from which it cannot be moved.
    case local(PeerRun, namedMesh: Label?)
    /// `channel` counts how often the channel to that relay had started over when it was claimed.
    case remote(RelayRunID, channel: Int)
    /// That relay may no longer have it, and will claim it again if it does.
    case unconfirmed(RelayRunID)
  }

  /// What follows from all the claims of its session. Only `MemberTable.judge` decides it.
  enum Standing {
    case seated
    /// Earlier claims fill its mesh.
    case unseated
    /// A later life of its ID is in the session, so it is in no roster.
    case superseded
  }

  /// Whether this relay is in touch with it: by its connection, or through its own relay.
  enum Presence: Equatable {
    case present
    /// It is expected back at once, and until then nobody sees it away.
    case reconnecting(until: Instant)
    /// The grace is running.
    case away(until: Instant)
  }

  /// What its own relay says of it.
  var claim: Claim
  var home: Home
  /// The edition of the bridges that applies to what it sends.
  var edition = 0
  var standing = Standing.seated
  var presence = Presence.present
  /// When it was last shown as present here: `never` while it is, and `zero` if it came away.
  var lastPresent = Instant.never

  var life: Life { claim.record.life }
  var session: SessionID { claim.record.session }
  var mesh: Label { claim.record.mesh }
  var isLocal: Bool { host == nil }

  var peer: PeerRun? {
    if case .local(let peer, _) = home { peer } else { nil }
  }

  var host: RelayRunID? {
    switch home {
    case .local: nil
    case .remote(let relay, _), .unconfirmed(let relay): relay
    }
  }

  var isInGrace: Bool {
    if case .away = presence { true } else { false }
  }

  /// Its own relay has lost it, or this relay has lost that one.
  var isAway: Bool { claim.record.isAway || isInGrace }

  /// What a roster says of it.
  var record: MemberRecord {
    var record = claim.record
    if session.name.isPrivate {
      record.session = SessionID(service: session.service, name: .unnamed)
    }
    (record.isSeated, record.isAway) = (standing == .seated, isAway)
    return record
  }
}
