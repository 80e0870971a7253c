import EightwayRouter

/// All that an operator can ask a relay. The names are those of `/status.json`.
package struct Status: Codable, Sendable {
  package enum Discovery: String, Codable, Sendable {
    case on, off, unavailable
  }

  /// A relay that this one dials.
  package struct Dial: Codable, Sendable {
    package let address: String
    package let linked: Bool
    package let problem: String?
  }

  package struct Backbone: Codable, Sendable {
    /// Nil while it is connected.
    package let problem: String?
    /// How many relays with a service in common have announced themselves.
    package let announced: Int

    package init(problem: String?, announced: Int) {
      (self.problem, self.announced) = (problem, announced)
    }
  }

  package struct Capacity: Codable, Sendable {
    package let peers: Int
    package let memoryBytes: Int
  }

  package let name: String
  package let id: String
  package let version: String
  package let listen: String
  package let uptimeSeconds: Double
  /// The longest turn of the relay's loop in the last minute. Nil only from a relay of 0.1.
  package let loopDelaySeconds: Double?
  package let draining: Bool
  /// Why the file on disk is not in force, if the last reload failed.
  package let configProblem: String?
  /// Settings that have changed, but are not in force.
  package let needsRestart: [String]
  package let discovery: Discovery
  /// What is turned off or about to fail, such as UDP or a certificate. Nil only from one of 0.1.
  package let warnings: [String]?
  package let dials: [Dial]
  /// The entries of `links.connect` that lead only to this relay. Nil only from a relay of 0.1.
  package let ownDials: [String]?
  package let backbone: Backbone?
  package let limits: Capacity
  package let counts: StatusSnapshot.Counts
  package let totals: Totals
  package let drops: [String: Int]
  package let refusals: [String: Int]
  package let relays: [StatusSnapshot.Relay]
  package let sessions: [StatusSnapshot.Session]
  package let pending: [StatusSnapshot.Pending]
  /// Nil only from a relay of 0.1.
  package let busiest: [StatusSnapshot.BusyPeer]?
  /// Likewise, and the next two.
  package let links: [StatusSnapshot.Link]?
  package let recentRefusals: [StatusSnapshot.Refusal]?
  package let accessProblems: [String]?
  /// Nil if nothing is kept.
  package let store: StatusSnapshot.Store?
}
