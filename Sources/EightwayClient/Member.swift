import EightwayPeerCore
import EightwayWire

/// Another peer in a roster, as it was at one moment.
public struct Member: Sendable, Identifiable, CustomStringConvertible {
  private let card: Card

  init(_ card: Card) { self.card = card }

  /// Proved to the relay by a signature.
  public var id: PeerID { PeerID(card.record.life.peer) }

  /// Any text that the peer chose, so escape it before showing it.
  public var name: String { card.record.name.text }

  /// What the peer stated, or else what was advertised for it.
  public var info: [String: String] { card.record.info.info.pairs }

  /// `SERVICE/SESSION` of its seat, which is not this peer's own if a bridge brings it here.
  public var home: String { card.record.session.description }

  /// Its mesh. Rarely `nil`: another has a better claim to its seat, and it has yet to be moved.
  public var mesh: String? { card.mesh?.description }

  /// Whether it has lost its connection. Its messages are kept until it returns or leaves.
  public var isAway: Bool { card.record.isAway }

  /// Its name and ID, safe to print.
  public var description: String { "\(name.printable) (\(id))" }
}
