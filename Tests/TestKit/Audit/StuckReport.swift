import EightwayWire

/// A `stuck` frame, picked out of all that a relay says. A client may give up on that life after it.
struct StuckReport: Frame {
  let life: Life

  static func decode(type: UInt8, from reader: inout ByteReader) throws(Failure) -> Self? {
    guard type == 0x64,
      case .stuck(_, let life, true, _) = try RelayFrame.decode(type: type, from: &reader)
    else { return nil }
    return StuckReport(life: life)
  }

  func encode(to outbox: inout Outbox) {
    RelayFrame.stuck(slot: 0, life: life, isStuck: true, acked: 0).encode(to: &outbox)
  }
}
