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

private struct Wildcard: Hashable {
  let prefix: String
  /// The literal text between the stars.
  private let pieces: [[Character]]
  /// The same as bytes, if it is all ASCII. Those are much quicker to compare.
  private let asciiPieces: [[UInt8]]?

  init(_ text: String) throws(Failure) {
    let parts = text.split(separator: "*", omittingEmptySubsequences: false)
    (prefix, pieces) = (String(parts[0]), parts.map(Array.init))
    asciiPieces = Self.isASCII(text) ? parts.map { Array($0.utf8) } : nil
    if pieces.count == 1 || !pieces.joined().isEmpty { _ = try Label(String(pieces.joined())) }
  }

  var isLiteral: Bool { pieces.count == 1 }

  func matches(_ label: Label) -> Bool {
    let name = label.description
    guard !isLiteral else { return name == prefix }
    guard let asciiPieces, Self.isASCII(name) else { return Self.match(pieces, ArraySlice(name)) }
    return Self.match(asciiPieces, ArraySlice(name.utf8))
  }

  private static func isASCII(_ text: String) -> Bool { text.utf8.allSatisfy { $0 < 128 } }

  private static func match<Unit: Equatable>(_ pieces: [[Unit]], _ name: ArraySlice<Unit>) -> Bool {
    guard name.starts(with: pieces[0]) else { return false }
    var rest = name.dropFirst(pieces[0].count)
    for piece in pieces.dropFirst().dropLast() where !piece.isEmpty {
      guard let at = rest.indices.first(where: { rest[$0...].starts(with: piece) }) else {
        return false
      }
      rest = rest[(at + piece.count)...]
    }
    return rest.reversed().starts(with: pieces[pieces.count - 1].reversed())
  }
}
