import EightwayWire

/// One message of the broker's. It is a link's `Packet`, whose `from` is the sender's address,
/// whose `to` is the number of a tunnel or a subject, and whose `fromEpoch` is the purpose.
///
/// A `toEpoch` of 1 says that the sender can be quiet, which 0.1 cannot. Between two that can, a
/// tunnel's answer may be late, and may ride as a second packet on another.
package struct Envelope {
  package enum Purpose: Int {
    case carry
    /// The same, from a dialler that has had no answer yet.
    case open
    case close
    case announce
    case retire
    /// The answer to `announce`, where that is from one that can be quiet.
    case greet
  }

  /// More than the fields around a segment take.
  static let headerBytes = 128

  package let purpose: Purpose
  package private(set) var packet: Packet
  package private(set) var rider: Packet?

  package init(
    _ purpose: Purpose, from sender: UInt64, tunnel: UInt64 = 0,
    _ packet: Packet = Packet(.probe, isData: true, number: 0), rider: Packet? = nil
  ) {
    (self.purpose, self.packet, self.rider) = (purpose, packet, rider)
    self.packet.toEpoch = 1
    (self.packet.from, self.packet.to, self.packet.fromEpoch) = (sender, tunnel, purpose.rawValue)
  }

  package init?(_ bytes: [UInt8]) {
    let (first, second) = bytes.withUnsafeBytes { bytes in
      var (input, reader) = (ByteReader(bytes), FrameReader())
      func next() -> Packet? {
        let frame = try? reader.next(LinkFrame.self, from: &input, limit: Limits.frameBytes)
        return if case .packet(let packet) = frame { packet } else { nil }
      }
      return (next(), next())
    }
    guard let first, let purpose = Purpose(rawValue: first.fromEpoch) else { return nil }
    (self.purpose, packet, rider) = (purpose, first, second)
  }

  package var sender: UInt64 { packet.from }
  package var tunnel: UInt64 { packet.to }
  package var mayBeQuiet: Bool { packet.toEpoch > 0 }

  package var bytes: [UInt8] {
    var outbox = Outbox(
      capacity: Self.headerBytes + min(packet.payload.count, Outbox.smallestShared))
    LinkFrame.packet(packet).encode(to: &outbox)
    if let rider { LinkFrame.packet(rider).encode(to: &outbox) }
    return outbox.takeBytes()
  }
}
