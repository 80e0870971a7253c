import EightwayWire

/// A rule that lets the peers at one end be heard at the other.
package struct Bridge: Hashable, Sendable {
  /// `SERVICE/SESSION[/MESH]`, where `*` in a session or mesh stands for any text.
  package struct End: Hashable, Sendable, CustomStringConvertible {
    package let description: String
    package let service: ServiceType
    private let session: Wildcard
    private let mesh: Wildcard?

    package init(_ text: String) throws(Failure) {
      let parts = text.pathParts
      guard (2...3).contains(parts.count) else {
        throw Failure(.invalid, "\(text.quoted) is not SERVICE/SESSION or SERVICE/SESSION/MESH")
      }
      description = text
      service = try ServiceType(parts[0])
      session = try Wildcard(parts[1])
      mesh = parts.count > 2 ? try Wildcard(parts[2]) : nil
    }

    /// Whether both ends can only ever be the same one session.
    package func isOneSession(with other: End) -> Bool {
      service == other.service && session == other.session && session.isLiteral
    }

    /// What the name of every session that it matches starts with.
    var sessionPrefix: String { session.prefix }

    func matches(_ id: SessionID) -> Bool {
      id.service == service && !id.name.isReserved && session.matches(id.name)
    }

    var isWholeSession: Bool { mesh == nil }

    func matches(mesh name: Label) -> Bool { mesh?.matches(name) ?? true }
  }

  package let from: End
  package let to: End
  package let reach: Reach

  package init(from: End, to: End, reach: Reach) {
    self.from = from
    self.to = to
    self.reach = reach
  }
}
