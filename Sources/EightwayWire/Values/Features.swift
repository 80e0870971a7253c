/// What a client or a relay can do beyond version 1's least. Each states its own after the
/// handshake. Bits that this version does not know are kept, so that a relay passes them on.
package struct Features: OptionSet, Hashable, Sendable {
  package let rawValue: Int

  package init(rawValue: Int) { self.rawValue = rawValue }

  /// A client that answers the signals of streams and files.
  package static let transfers = Features(rawValue: 1 << 0)
  /// A relay that passes on each member's features and fields.
  package static let fields = Features(rawValue: 1 << 1)
  /// A relay that slows the senders of one service, or starts one feed again, when another relay asks it to.
  package static let allowances = Features(rawValue: 1 << 2)
  /// A client that puts pieces together, and goes on with its transfers after a gap.
  package static let resume = Features(rawValue: 1 << 3)
  /// A client or a relay that echoes marks, and takes slices and releases.
  package static let pacing = Features(rawValue: 1 << 4)
  /// A client or a relay that knows the frames of keeping, whether or not anything is kept.
  package static let keeping = Features(rawValue: 1 << 5)
  /// A client or a relay that knows the frames of rights and moderation.
  package static let passes = Features(rawValue: 1 << 6)
  /// A client that answers `knock`, or a relay that lets nobody in through such a client unasked.
  package static let knocks = Features(rawValue: 1 << 7)
  /// A relay that lets a link of the backbone be quiet: it takes late answers, and asks for a sign of life.
  package static let quiet = Features(rawValue: 1 << 8)

  /// Those of this version.
  package static let client: Features = [.transfers, .resume, .pacing, .keeping, .passes, .knocks]
  package static let relay: Features = [
    .fields, .allowances, .pacing, .keeping, .passes, .knocks, .quiet,
  ]
  /// Those of a client that states none, as 0.1 did. Such a relay has none.
  package static let unstated: Features = [.transfers]

  private static let known: [(Features, String)] = [
    (.transfers, "transfers"), (.fields, "fields"), (.allowances, "allowances"),
    (.resume, "resume"), (.pacing, "pacing"), (.keeping, "keeping"), (.passes, "passes"),
    (.knocks, "knocks"), (.quiet, "quiet"),
  ]

  /// Those that this version knows, as operators read them.
  package var names: [String] { Self.known.filter { contains($0.0) }.map(\.1) }
}

extension ByteReader {
  /// A trailing field, which an earlier version does not write.
  mutating func features() throws(Failure) -> Features? {
    remaining > 0 ? Features(rawValue: try integer()) : nil
  }
}
