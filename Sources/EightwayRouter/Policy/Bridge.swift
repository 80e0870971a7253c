import EightwayWire

/// A rule that lets the peers at one end be heard at the other.
package struct Bridge: Equatable, Sendable {
  /// `SERVICE/SESSION[/MESH]`, where `*` in a session or mesh stands for any text.
  package struct End: Equatable, Sendable, CustomStringConvertible {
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

    func matches(_ id: SessionID) -> Bool {
      id.service == service && !id.name.isReserved && session.matches(id.name)
    }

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

private struct Wildcard: Equatable {
  /// The literal text between the stars.
  private let pieces: [[Character]]

  init(_ text: String) throws(Failure) {
    pieces = text.split(separator: "*", omittingEmptySubsequences: false).map(Array.init)
    if pieces.count == 1 || !pieces.joined().isEmpty { _ = try Label(String(pieces.joined())) }
  }

  var isLiteral: Bool { pieces.count == 1 }

  func matches(_ label: Label) -> Bool {
    var rest = ArraySlice(label.description)
    guard !isLiteral else { return rest.elementsEqual(pieces[0]) }
    guard rest.starts(with: pieces[0]) else { return false }
    rest.removeFirst(pieces[0].count)
    for piece in pieces.dropFirst().dropLast() where !piece.isEmpty {
      guard let at = rest.indices.first(where: { rest[$0...].starts(with: piece) }) else {
        return false
      }
      rest = rest[(at + piece.count)...]
    }
    return rest.reversed().starts(with: pieces[pieces.count - 1].reversed())
  }
}
