import EightwayWire

/// One message of the broker's. It is a link's `Packet`, whose `from` is the sender's address,
/// whose `to` is the tunnel's number, and whose `fromEpoch` is the purpose.
package struct Envelope {
  package enum Purpose: Int {
    case carry
    /// The same, from a dialler that has had no answer yet.
    case open
    case close
    case announce
    case retire
  }

  /// More than the fields around a segment take.
  static let headerBytes = 128

  package let purpose: Purpose
  package private(set) var packet: Packet

  package init(
    _ purpose: Purpose, from sender: UInt64, tunnel: UInt64 = 0,
    _ packet: Packet = Packet(.probe, isData: true, number: 0)
  ) {
    (self.purpose, self.packet) = (purpose, packet)
    (self.packet.from, self.packet.to, self.packet.fromEpoch) = (sender, tunnel, purpose.rawValue)
  }

  package init?(_ bytes: [UInt8]) {
    var reader = FrameReader()
    guard case .packet(let packet) = try? reader.all(LinkFrame.self, in: bytes).first,
      let purpose = Purpose(rawValue: packet.fromEpoch)
    else { return nil }
    (self.purpose, self.packet) = (purpose, packet)
  }

  package var sender: UInt64 { packet.from }
  package var tunnel: UInt64 { packet.to }

  package var bytes: [UInt8] {
    var (outbox, bytes) = (Outbox(), [UInt8]())
    LinkFrame.packet(packet).encode(to: &outbox)
    outbox.drain { bytes += $0 }
    return bytes
  }
}
