import EightwayPlatform
import EightwayWire

/// A reliable stream of bytes to one relay, over messages that the broker may lose. It does no I/O.
package final class Tunnel: Carrier {
  package var handler: ((SocketEvent) -> Void)?
  /// Called when `flush` is due.
  package var onOutput: () -> Void = {}
  package let partner: UInt64
  package private(set) var isClosed = false

  private let stream: SegmentStream
  /// So little fits any window, and so has never been a backlog.
  private let leastWindow: Int
  private var isOpening: Bool
  private var isProbeWanted = false

  package init(to partner: UInt64, isDialling: Bool, messageBytes: Int, flow: FlowLimits = .init())
  {
    (self.partner, isOpening) = (partner, isDialling)
    leastWindow = min(flow.slice, flow.inFlight)
    let size = min(
      Limits.segmentBytes, max(Envelope.headerBytes, messageBytes - Envelope.headerBytes))
    stream = SegmentStream(
      isData: true,
      congestion: CongestionWindow(slice: flow.slice, limit: flow.inFlight, isInner: true),
      segmentBytes: size)
  }

  package var remoteAddress: String { Address(backbone: partner).description }
  /// What is within the window is on its way, as it would be in a kernel's buffer.
  package var backlog: Int { max(0, stream.waitingBytes - stream.congestion.size) }
  /// Whether the other end has answered, and neither has closed it.
  package var isOpen: Bool { !isOpening && !isClosed }
  package var isIdle: Bool { stream.isIdle }
  /// Whether `flush` is due at each tick.
  package var isWaiting: Bool { !stream.isIdle || stream.answerDeadline != .never }

  package func write(_ bytes: UnsafeRawBufferPointer) {
    stream.outbox.append(bytes)
    onOutput()
  }

  package func close() {
    (handler, isClosed) = (nil, true)
    onOutput()
  }

  package func receive(_ envelope: Envelope, at now: Instant) {
    guard envelope.purpose != .close else { return fail("the other relay closed the tunnel") }
    let before = stream.waitingBytes
    (isOpening, stream.delaysAnswers) = (false, envelope.mayBeQuiet)
    if let rider = envelope.rider, rider.isAnswer { stream.answered(by: rider, at: now) }
    if stream.receive(envelope.packet, at: now) {
      envelope.packet.payload.withUnsafeBytes { handler?(.received($0)) }
    }
    if before > leastWindow, stream.waitingBytes < before { handler?(.drained) }
    onOutput()
  }

  /// For when messages may just have been lost. To send a little again costs no more than to ask
  /// about it, and saves a round trip.
  package func recover() {
    guard !stream.isIdle else { return }
    if stream.congestion.inFlight <= leastWindow { stream.goBack() } else { isProbeWanted = true }
    onOutput()
  }

  package func fail(_ cause: String) {
    let handler = handler
    close()
    handler?(.closed(Failure(.unreachable, cause)))
  }

  package func flush(at now: Instant, _ send: (Envelope.Purpose, Packet, _ rider: Packet?) -> Void)
  {
    let purpose = isOpening ? Envelope.Purpose.open : .carry
    stream.seal(needs: 0)
    while let segment = stream.nextSegment(at: now) {
      send(purpose, segment, stream.delaysAnswers ? stream.takeAnswer(at: now) : nil)
    }
    if now >= stream.answerDeadline, let answer = stream.takeAnswer(at: now) {
      send(purpose, answer, nil)
    }
    if isClosed {
      send(.close, stream.probe(at: now), nil)
    } else if exchange(&isProbeWanted, with: false) || stream.isProbeDue(at: now) {
      send(purpose, stream.probe(at: now), nil)
    }
  }
}
