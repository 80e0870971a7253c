/// One run of a relay, by a random number. A relay that restarts takes a new one, so nothing that
/// was said by or to its last run can be mistaken for the present one's.
package typealias RelayRunID = UInt64

/// What linked relays send each other after the handshake, laid out as `PeerFrame` is.
package enum LinkFrame: Frame, Hashable {
  /// 0x43, as a relay says it to a peer.
  case close(Failure)
  /// 0x45, likewise.
  case ping
  /// 0x80. The first frame each way, with the port that the relay listens on.
  case identify(runID: RelayRunID, name: DisplayName, port: UInt16)
  /// 0x81
  case state(LinkState)
  /// 0x82
  case packet(Packet)

  package static func decode(type: UInt8, from r: inout ByteReader) throws(Failure) -> Self? {
    switch type {
    case 0x43: try .close(r.failure())
    case 0x45: .ping
    case 0x80:
      try .identify(
        runID: r.fixed64(), name: DisplayName(r.text()), port: UInt16(r.integer(upTo: 65_535)))
    case 0x81: try .state(LinkState(from: &r))
    case 0x82: try .packet(Packet(from: &r))
    default: nil
    }
  }

  package func encode(to outbox: inout Outbox) {
    switch self {
    case .close(let failure): RelayFrame.close(failure, mayRetry: true).encode(to: &outbox)
    case .ping: RelayFrame.ping.encode(to: &outbox)
    case .identify(let runID, let name, let port):
      outbox.frame(0x80) {
        $0.append(fixed64: runID)
        $0.append(text: name.text)
        $0.append(integer: Int(port))
      }
    case .state(let state): outbox.frame(0x81, state.encode)
    case .packet(let packet): outbox.frame(0x82, ending: packet.payload, packet.encodeHeader)
    }
  }
}

/// Whom one relay is linked to. Every relay gets every other's.
///
/// `runID:u64 serial:uint id name:text count:uint neighbour:u64*`
package struct LinkState: Hashable, Sendable {
  package let runID: RelayRunID
  package var serial = 0
  package var id: NodeID
  package let name: DisplayName
  /// Ascending.
  package var neighbours: [RelayRunID] = []

  package init(runID: RelayRunID, id: NodeID, name: DisplayName) {
    self.runID = runID
    self.id = id
    self.name = name
  }

  init(from reader: inout ByteReader) throws(Failure) {
    runID = try reader.fixed64()
    serial = try reader.integer()
    id = try NodeID(from: &reader)
    name = try DisplayName(reader.text())
    neighbours = try reader.list(upTo: Limits.links) { r throws(Failure) in try r.fixed64() }
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(fixed64: runID)
    bytes.append(integer: serial)
    id.encode(to: &bytes)
    bytes.append(text: name.text)
    bytes.append(integer: neighbours.count)
    for runID in neighbours { bytes.append(fixed64: runID) }
  }
}
