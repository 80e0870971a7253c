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
  /// 0x83. To be echoed at once. The padding makes it show the link's rate as well as its delay.
  case mark(Int, padding: [UInt8])
  /// 0x84
  case echo(Int)
  /// 0x85. That relay has not answered on a leaf link, so the receiver should ask it too.
  case suspect(RelayRunID)

  package static func decode(type: UInt8, from r: inout ByteReader) throws(Failure) -> Self? {
    switch type {
    case 0x43: try .close(r.failure())
    case 0x45: .ping
    case 0x80:
      try .identify(
        runID: r.fixed64(), name: DisplayName(r.text()), port: UInt16(r.integer(upTo: 65_535)))
    case 0x81: try .state(LinkState(from: &r))
    case 0x82: try .packet(Packet(from: &r))
    case 0x83: try .mark(r.integer(), padding: r.data(upTo: Limits.segmentBytes))
    case 0x84: try .echo(r.integer())
    case 0x85: try .suspect(r.fixed64())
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
    case .mark(let number, let padding):
      outbox.frame(0x83, ending: padding) { $0.append(integer: number) }
    case .echo(let number): outbox.frame(0x84) { $0.append(integer: number) }
    case .suspect(let runID): outbox.frame(0x85) { $0.append(fixed64: runID) }
    }
  }
}

/// Whom one relay is linked to. Every relay gets every other's.
///
/// `runID:u64 serial:uint id name:text count:uint neighbour:u64* count:uint cost:uint*`
package struct LinkState: Hashable, Sendable {
  package let runID: RelayRunID
  package var serial = 0
  package var id: NodeID
  package let name: DisplayName
  /// Ascending.
  package var neighbours: [RelayRunID] = []
  /// Of the link to each, in milliseconds. A relay without `pacing` leaves them out, even from the
  /// states that it passes on.
  package var costs: [Int]? = []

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
    costs =
      reader.remaining == 0
      ? nil
      : try reader.list(upTo: Limits.links) { r throws(Failure) in
        try r.integer(upTo: Limits.linkCost)
      }
    guard costs?.count ?? neighbours.count == neighbours.count else {
      throw .violation("a link has no cost")
    }
  }

  /// Nil unless that is a neighbour.
  package func cost(to runID: RelayRunID) -> Int? {
    neighbours.firstIndex(of: runID).map { max(1, costs?[$0] ?? 1) }
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(fixed64: runID)
    bytes.append(integer: serial)
    id.encode(to: &bytes)
    bytes.append(text: name.text)
    bytes.append(integer: neighbours.count)
    for runID in neighbours { bytes.append(fixed64: runID) }
    guard let costs else { return }
    bytes.append(integer: costs.count)
    for cost in costs { bytes.append(integer: cost) }
  }
}
