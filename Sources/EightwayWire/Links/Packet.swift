/// A piece of the channel between two relays. Those in between forward it, and may lose it.
///
/// `to:u64 from:u64 hopsLeft:uint toEpoch:uint fromEpoch:uint kind:uint isData:bool number:uint
/// pass:uint needs:uint payload:bytes`
package struct Packet: Hashable, Sendable {
  package enum Kind: Int, Sendable {
    /// Segment `number` of a stream.
    case segment
    /// Asks whether the segments up to `number` have all come.
    case probe
    /// The segments up to `number` have come. A payload is one byte: how many milliseconds ago.
    case ack
    /// Likewise, and the next was lost during `pass`.
    case nack
  }

  package var to: RelayRunID = 0
  package var from: RelayRunID = 0
  /// Ends a loop while routes disagree.
  package var hopsLeft = Limits.links
  /// An end takes a higher epoch when it starts the channel over. 0 is not known yet.
  package var toEpoch = 0
  package var fromEpoch = 0
  package var kind: Kind
  /// Which of the channel's two streams it is about: data or control.
  package var isData: Bool
  package var number: Int
  /// How often the sender has gone back, so that it goes back only once for each loss.
  package var pass = 0
  /// How many control segments must be read before this.
  package var needs = 0
  package var payload: [UInt8] = []

  package var isAnswer: Bool { kind == .ack || kind == .nack }

  package init(_ kind: Kind, isData: Bool, number: Int) {
    self.kind = kind
    self.isData = isData
    self.number = number
  }

  /// Whether it waits its turn on a link. A probe does, or it would overtake what it asks about.
  package var isQueued: Bool { isData && (kind == .segment || kind == .probe) }

  init(from reader: inout ByteReader) throws(Failure) {
    (to, from) = try (reader.fixed64(), reader.fixed64())
    hopsLeft = try reader.integer(upTo: Limits.links)
    (toEpoch, fromEpoch) = try (reader.integer(), reader.integer())
    kind = Kind(rawValue: try reader.integer(upTo: Kind.nack.rawValue)) ?? .nack
    isData = try reader.flag()
    (number, pass, needs) = try (reader.integer(), reader.integer(), reader.integer())
    payload = try reader.data(upTo: Limits.segmentBytes)
  }

  func encodeHeader(to bytes: inout [UInt8]) {
    bytes.append(fixed64: to)
    bytes.append(fixed64: from)
    for field in [hopsLeft, toEpoch, fromEpoch, kind.rawValue, isData ? 1 : 0, number, pass, needs]
    {
      bytes.append(integer: field)
    }
  }
}
