import EightwayPlatform
import EightwayWire

/// A reliable stream of bytes to one relay, over messages that the broker may lose. It does no I/O.
package final class Tunnel: Carrier {
  package var handler: ((SocketEvent) -> Void)?
  /// Called when `flush` is due.
  package var onOutput: () -> Void = {}
  package let partner: UInt64
  package private(set) var isClosed = false

  private var stream: SegmentStream
  private var isOpening: Bool

  package init(to partner: UInt64, isDialling: Bool, messageBytes: Int, flow: FlowLimits = .init())
  {
    (self.partner, isOpening) = (partner, isDialling)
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
  package var isIdle: Bool { stream.isIdle }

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
    isOpening = false
    if stream.receive(envelope.packet, at: now) {
      envelope.packet.payload.withUnsafeBytes { handler?(.received($0)) }
    }
    if stream.waitingBytes < before { handler?(.drained) }
    onOutput()
  }

  package func fail(_ cause: String) {
    let handler = handler
    close()
    handler?(.closed(Failure(.unreachable, cause)))
  }

  package func flush(at now: Instant, _ send: (Envelope.Purpose, Packet) -> Void) {
    let purpose = isOpening ? Envelope.Purpose.open : .carry
    if let answer = stream.takeAnswer() { send(purpose, answer) }
    stream.seal(needs: 0)
    while let segment = stream.nextSegment(at: now) { send(purpose, segment) }
    if isClosed {
      send(.close, stream.probe(at: now))
    } else if stream.isProbeDue(at: now) {
      send(purpose, stream.probe(at: now))
    }
  }
}
