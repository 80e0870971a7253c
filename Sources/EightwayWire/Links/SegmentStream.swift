/// A reliable, ordered stream of bytes each way between two relays, over packets that may be lost.
///
/// Links keep packets in order, so one that comes early proves a loss. The receiver says so, and
/// the sender goes back. No timer guesses at loss, so a slow link is never sent anything twice.
package struct SegmentStream {
  private struct Segment {
    let bytes: [UInt8]
    let needs: Int
  }

  private let isData: Bool
  private let window: Int
  private let size: Int
  package var outbox = Outbox()
  private var unacked = Queue<Segment>()
  private var unackedBytes = 0
  private var acked = 0
  private var sent = 0
  private var inFlightBytes = 0
  private var pass = 0

  package var reader = FrameReader()
  package private(set) var received = 0
  private var answer: Packet?

  package init(isData: Bool, window: Int, segmentBytes: Int = Limits.segmentBytes) {
    size = min(window, segmentBytes)
    self.isData = isData
    self.window = window
  }

  /// How many segments have been made.
  package var made: Int { acked + unacked.count }
  package var waitingBytes: Int { unackedBytes + outbox.count }
  package var isIdle: Bool { waitingBytes == 0 }
  package var hasUnsent: Bool { sent < made }

  /// Cuts what has been written into segments, each to be read after `needs` control segments.
  package mutating func seal(needs: Int) {
    guard !outbox.isEmpty else { return }

    var (segments, current) = ([[UInt8]](), [UInt8]())
    unackedBytes += outbox.count
    outbox.drain { piece in
      var rest = piece[...]
      while !rest.isEmpty {
        if current.count == size { segments.append(exchange(&current, with: [])) }
        let part = rest.prefix(size - current.count)
        current += UnsafeRawBufferPointer(rebasing: part)
        rest = rest.dropFirst(part.count)
      }
    }
    for bytes in segments + [current] { unacked.append(Segment(bytes: bytes, needs: needs)) }
  }

  package mutating func nextSegment() -> Packet? {
    guard hasUnsent, inFlightBytes < window else { return nil }
    let segment = unacked[sent - acked]
    sent += 1
    inFlightBytes += segment.bytes.count
    var packet = Packet(.segment, isData: isData, number: sent)
    (packet.pass, packet.needs, packet.payload) = (pass, segment.needs, segment.bytes)
    return packet
  }

  package var probe: Packet {
    var packet = Packet(.probe, isData: isData, number: sent)
    (packet.pass, packet.needs) = (pass, sent > acked ? unacked[sent - acked - 1].needs : 0)
    return packet
  }

  /// One answer covers all that came during the turn.
  package mutating func takeAnswer() -> Packet? {
    answer?.number = received
    return answer.take()
  }

  /// Returns whether `packet` is the next segment, and so is to be read.
  package mutating func receive(_ packet: Packet) -> Bool {
    guard packet.kind == .segment || packet.kind == .probe else {
      acknowledged(packet)
      return false
    }
    let isNext = packet.kind == .segment && packet.number == received + 1
    if isNext { received += 1 }
    answer = Packet(packet.number > received ? .nack : .ack, isData: isData, number: received)
    answer?.pass = packet.pass
    return isNext
  }

  private mutating func acknowledged(_ packet: Packet) {
    while acked < packet.number, let segment = unacked.dequeue() {
      acked += 1
      unackedBytes -= segment.bytes.count
      if acked <= sent { inFlightBytes -= segment.bytes.count }
    }
    sent = max(sent, acked)
    guard packet.kind == .nack, packet.pass == pass else { return }
    pass += 1
    (sent, inFlightBytes) = (acked, 0)
  }
}
