/// A reliable, ordered stream of bytes each way between two relays, over packets that may be lost.
///
/// Links keep packets in order, so one that comes early proves a loss. The receiver says so, and
/// the sender goes back. No timer guesses at loss, so slowness alone never has anything sent twice.
package final class SegmentStream {
  private struct Segment {
    let bytes: [UInt8]
    let needs: Int
  }

  /// How often to ask `isProbeDue` while it is not idle.
  package static let probeInterval = Interval.milliseconds(200)
  /// A late answer goes at a multiple of this, with the others that are due.
  package static let tick = Interval.milliseconds(50)
  /// Long enough to ride on the news of a peer's acknowledgement.
  private static let answerDelay = FlowLimits.ackDelay + .milliseconds(25)
  /// Far too little to fill the sender's window.
  private static let little = 600

  /// Whether both ends let the answer to a little data wait for something to ride on. It is for a
  /// path on which each message is dear.
  package var delaysAnswers = false
  package private(set) var answerDeadline = Instant.never

  private let isData: Bool
  private let segmentBytes: Int
  package private(set) var congestion: CongestionWindow
  package var outbox = Outbox()
  private var unacked = Queue<Segment>()
  private var unackedBytes = 0
  private var acked = 0
  private var sent = 0
  private var pass = 0
  /// When an answer last brought progress, or began to be due.
  private var lastAdvance: Instant?

  package var reader = FrameReader()
  package private(set) var received = 0
  private var answer: Packet?
  private var unanswered = (bytes: 0, latest: Instant.zero)

  package init(
    isData: Bool, congestion: CongestionWindow, segmentBytes: Int = Limits.segmentBytes
  ) {
    (self.isData, self.congestion, self.segmentBytes) = (isData, congestion, segmentBytes)
  }

  /// When something that may wait from `now` for a ride goes without one.
  package static func lateDeadline(from now: Instant) -> Instant {
    (now + answerDelay).rounded(upTo: tick)
  }

  /// How many segments have been made.
  package var made: Int { acked + unacked.count }
  package var waitingBytes: Int { unackedBytes + outbox.count }
  package var isIdle: Bool { waitingBytes == 0 }
  package var hasUnsent: Bool { sent < made }
  package var hasOutput: Bool { hasUnsent || !outbox.isEmpty }

  /// Cuts what has been written into segments, each to be read after `needs` control segments.
  package func seal(needs: Int) {
    guard !outbox.isEmpty else { return }
    // Evenly, and with room for a piece's headers, so that no scrap needs a packet of its own.
    let most = min(segmentBytes, congestion.piece + congestion.piece / 2)
    let size = (outbox.count - 1) / ((outbox.count - 1) / most + 1) + 1
    unackedBytes += outbox.count
    guard size < outbox.count else {
      return unacked.append(Segment(bytes: outbox.copyBytes(), needs: needs))
    }
    var (segments, current) = ([[UInt8]](), [UInt8]())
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

  package func nextSegment(at now: Instant) -> Packet? {
    congestion.age(to: now)
    guard hasUnsent, congestion.inFlight < min(congestion.ceiling, congestion.limit) else {
      return nil
    }
    if sent == acked { lastAdvance = now }
    let segment = unacked[sent - acked]
    sent += 1
    congestion.send(segment.bytes.count, at: now)
    var packet = Packet(.segment, isData: isData, number: sent)
    (packet.pass, packet.needs, packet.payload) = (pass, segment.needs, segment.bytes)
    return packet
  }

  /// A loss at the end of what was sent shows only by asking. On a slow path that would take much
  /// of the rate, so it waits until answers are overdue.
  package func isProbeDue(at now: Instant) -> Bool {
    guard !isIdle, let lastAdvance else { return false }
    let delay = delaysAnswers ? Self.answerDelay + Self.tick : .zero
    return now >= lastAdvance + Self.probeInterval + delay + congestion.answerTime * 2
  }

  package func probe(at now: Instant) -> Packet {
    lastAdvance = now
    var packet = Packet(.probe, isData: isData, number: sent)
    (packet.pass, packet.needs) = (pass, sent > acked ? unacked[sent - acked - 1].needs : 0)
    return packet
  }

  /// Sends all that is unanswered again.
  package func goBack() {
    pass += 1
    sent = acked
    congestion.forget(congestion.inFlight)
  }

  /// One answer covers all that has come. Take it by `answerDeadline`, or with other output.
  package func takeAnswer(at now: Instant) -> Packet? {
    answer?.number = received
    if delaysAnswers, unanswered.bytes > 0, now > unanswered.latest {
      answer?.payload = [UInt8(clamping: (now - unanswered.latest).milliseconds)]
    }
    (answerDeadline, unanswered.bytes) = (.never, 0)
    return answer.take()
  }

  /// Returns whether `packet` is the next segment, and so is to be read.
  package func receive(_ packet: Packet, at now: Instant) -> Bool {
    guard !packet.isAnswer else {
      answered(by: packet, at: now)
      return false
    }
    let isNext = packet.kind == .segment && packet.number == received + 1
    if isNext {
      received += 1
      unanswered = (unanswered.bytes + packet.payload.count, now)
    }
    let mayWait = delaysAnswers && isNext && unanswered.bytes < min(congestion.slice, Self.little)
    answerDeadline = min(answerDeadline, mayWait ? Self.lateDeadline(from: now) : now)
    answer = Packet(packet.number > received ? .nack : .ack, isData: isData, number: received)
    answer?.pass = packet.pass
    return isNext
  }

  /// Returns the round trip, if the answer shows one.
  @discardableResult package func answered(by packet: Packet, at now: Instant) -> Interval? {
    var arrived = 0
    var trip: Interval?
    while acked < packet.number, let segment = unacked.dequeue() {
      acked += 1
      unackedBytes -= segment.bytes.count
      if acked <= sent { arrived += segment.bytes.count }
      lastAdvance = now
    }
    // An answer to an earlier pass says nothing of how long this one takes.
    if packet.pass == pass {
      trip = congestion.arrive(arrived, at: now + .milliseconds(-Int(packet.payload.first ?? 0)))
    } else {
      congestion.forget(arrived)
    }
    sent = max(sent, acked)
    if packet.kind == .nack, packet.pass == pass { goBack() }
    return trip
  }
}
