/// What a router holds at one moment, for operators. The names are those of `/status.json`.
package struct StatusSnapshot: Sendable {
  package struct Counts: Codable, Sendable {
    /// Seats on this relay, and of those the ones that are away or stuck.
    package var peers = 0
    package var away = 0
    package var stuck = 0
    package var remotePeers = 0
    package var sessions = 0
    package var meshes = 0
    package var pending = 0
    package var connections = 0
    package var handshakes = 0
    package var links = 0
    package var replayBytes = 0
    package var inputBytes = 0
    package var outputBytes = 0
    /// Nil only from a relay of 0.1.
    package var memberBytes: Int?
  }

  package struct Relay: Codable, Sendable {
    /// Tells runs apart, and relays that were wrongly given one key.
    package let node: String
    package let id: String
    package let name: String
    package let links: [String]
    package let peers: Int
    /// The cause, by service.
    package let notShared: [String: String]
    /// The features that this relay has and that one has not. Nil only from a relay of 0.1.
    package let lacks: [String]?
  }

  /// One of this relay's own.
  package struct Link: Codable, Sendable {
    package let node: String
    package let name: String
    package let address: String
    package let roundTripMilliseconds: Int
    /// Messages and news of members, over the last few seconds.
    package let sentBytesPerSecond: Int
    package let receivedBytesPerSecond: Int
  }

  package struct Session: Codable, Sendable {
    package let name: String
    package let meshSize: Int
    package var meshes: [Mesh] = []
  }

  package struct Mesh: Codable, Sendable {
    package let name: String
    package let peers: [Peer]
  }

  package struct Peer: Codable, Sendable {
    package let id: String
    package let name: String
    package let info: [String: String]
    package let role: String?
    /// The ID of its pass, if that has a name on it.
    package let pass: String?
    /// The node of its relay.
    package let node: String
    package let address: String?
    package let away: Bool
    package let stuck: Bool
    /// What this relay holds until the peer acknowledges it.
    package let backlogBytes: Int
  }

  /// A connected peer's rates, over the last 5 to 10 seconds.
  package struct BusyPeer: Codable, Sendable {
    package let id: String
    package let name: String
    package let service: String
    package let address: String
    /// The part of the relay's one thread that goes on its frames, and on the writes that they cause.
    package let load: Double
    package let messagesPerSecond: Int
    package let bytesPerSecond: Int
  }

  package struct Store: Codable, Sendable {
    package struct Service: Codable, Sendable {
      package let name: String
      /// What counts against its `size`, which is the limit.
      package let bytes: Int
      package let limitBytes: Int
      package let messages: Int
      /// Those that are listed here, and have yet to come from another box.
      package let missingFiles: Int
      /// The others in reach that keep it.
      package let boxes: [Box]
    }

    package struct Box: Codable, Sendable {
      package let node: String
      package let name: String
      /// How long this box has been waiting for something that that one has.
      package let lagSeconds: Double
      package let faulty: Bool
    }

    package let problem: String?
    /// Since the relay started.
    package let faults: Int
    /// Where damaged stores were moved to since then.
    package let setAside: [String]
    package let services: [Service]
  }

  package struct Refusal: Codable, Sendable {
    /// Of the latest, in milliseconds since 1970.
    package let time: Int
    package let address: String
    package let reason: String
    package let message: String
    /// How often that host was refused so.
    package let count: Int
  }

  /// Advertised, but in no session.
  package struct Pending: Codable, Sendable {
    package let id: String
    package let service: String
    package let name: String?
    package let info: [String: String]
  }

  package var counts = Counts()
  package var totals = Totals()
  package var drops: [String: Int] = [:]
  package var refusals: [String: Int] = [:]
  /// The latest first.
  package var recentRefusals: [Refusal] = []
  /// What keeps passes or bans from working as they should.
  package var accessProblems: [String] = []
  /// This one first.
  package var relays: [Relay] = []
  package var links: [Link] = []
  package var sessions: [Session] = []
  package var pending: [Pending] = []
  /// The busiest first.
  package var busiest: [BusyPeer] = []
  /// Nil if nothing is kept.
  package var store: Store?
}

/// Since the relay started.
package struct Totals: Codable, Sendable {
  /// Taken from this relay's peers, and written to them.
  package var messages = 0
  package var deliveries = 0
  /// The deliveries that went over UDP.
  package var datagramDeliveries = 0
  package var joins = 0
  /// With links, and without TLS.
  package var receivedBytes = 0
  package var sentBytes = 0
}
