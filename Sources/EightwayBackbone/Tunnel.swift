import EightwayPlatform
import EightwayWire

/// A reliable stream of bytes to one relay, over messages that the broker may lose. It does no I/O.
package final class Tunnel: Carrier {
  package static let probeInterval = Interval.milliseconds(200)
  private static let window = 512 << 10

  package var handler: ((SocketEvent) -> Void)?
  /// Called when `flush` is due.
  package var onOutput: () -> Void = {}
  package let partner: UInt64
  package private(set) var isClosed = false

  private var stream: SegmentStream
  private var isOpening: Bool

  package init(to partner: UInt64, isDialling: Bool, messageBytes: Int) {
    (self.partner, isOpening) = (partner, isDialling)
    let size = min(
      Limits.segmentBytes, max(Envelope.headerBytes, messageBytes - Envelope.headerBytes))
    stream = SegmentStream(isData: true, window: Self.window, segmentBytes: size)
  }

  package var remoteAddress: String { Address(backbone: partner).description }
  /// What is within the window is on its way, as it would be in a kernel's buffer.
  package var backlog: Int { max(0, stream.waitingBytes - Self.window) }
  package var isIdle: Bool { stream.isIdle }

  package func write(_ bytes: UnsafeRawBufferPointer) {
    stream.outbox.append(bytes)
    onOutput()
  }

  package func close() {
    (handler, isClosed) = (nil, true)
    onOutput()
  }

  package func receive(_ envelope: Envelope) {
    guard envelope.purpose != .close else { return fail("the other relay closed the tunnel") }
    let before = backlog
    isOpening = false
    if stream.receive(envelope.packet) {
      envelope.packet.payload.withUnsafeBytes { handler?(.received($0)) }
    }
    if backlog < before { handler?(.drained) }
    onOutput()
  }

  package func fail(_ cause: String) {
    let handler = handler
    close()
    handler?(.closed(Failure(.unreachable, cause)))
  }

  package func flush(isProbing: Bool, _ send: (Envelope.Purpose, Packet) -> Void) {
    let purpose = isOpening ? Envelope.Purpose.open : .carry
    if let answer = stream.takeAnswer() { send(purpose, answer) }
    stream.seal(needs: 0)
    while let segment = stream.nextSegment() { send(purpose, segment) }
    if isClosed {
      send(.close, stream.probe)
    } else if isProbing, !isIdle {
      send(purpose, stream.probe)
    }
  }
}
