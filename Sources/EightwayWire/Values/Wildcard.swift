/// The name of a session or a mesh, in which `*` stands for any text.
package struct Wildcard: Hashable, Sendable, CustomStringConvertible {
  package let description: String
  package let prefix: String
  /// The literal text between the stars.
  private let pieces: [[Character]]
  /// The same as bytes, if it is all ASCII. Those are much quicker to compare.
  private let asciiPieces: [[UInt8]]?

  package init(_ text: String) throws(Failure) {
    description = text
    let parts = text.split(separator: "*", omittingEmptySubsequences: false)
    (prefix, pieces) = (String(parts[0]), parts.map(Array.init))
    asciiPieces = Self.isASCII(text) ? parts.map { Array($0.utf8) } : nil
    if pieces.count == 1 || !pieces.joined().isEmpty { _ = try Label(String(pieces.joined())) }
  }

  package var isLiteral: Bool { pieces.count == 1 }
  package var isEverything: Bool { pieces.joined().isEmpty }

  /// Whether it matches all that the other does. A star is in no name, so only a star matches one.
  package func covers(_ other: Wildcard) -> Bool { matches(Label(valid: other.description)) }

  package func matches(_ label: Label) -> Bool {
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

extension ByteReader {
  mutating func wildcard() throws(Failure) -> Wildcard {
    try Wildcard(text(upTo: 2 * Limits.nameBytes))
  }
}
