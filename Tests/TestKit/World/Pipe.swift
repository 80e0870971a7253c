import EightwayRouter
import EightwayWire

/// One direction of a simulated connection.
package final class Pipe: Transport {
  private var bytes: ArraySlice<UInt8> = []
  private let kernelBuffer: Int
  package private(set) var isClosed = false
  /// Nothing moves while it is stalled, not even the close.
  package var isStalled = false

  /// Whether the end that writes to this is reading the other direction.
  package private(set) var isReading = true

  /// How many more bytes may move, for a link with limited bandwidth.
  package var budget = Int.max
  package private(set) var bytesMoved = 0
  package private(set) var writeCount = 0
  /// What each write is said to cost, in nanoseconds.
  package var deferredWork = 0

  /// Without one, bytes arrive as soon as they are written.
  package var path: Path? { didSet { if path == nil { (records, travelling) = (Queue(), 0) } } }
  /// The last of `bytes`, which have yet to arrive. As in TLS, a record is read only when it is whole.
  private var records = Queue<(count: Int, arrival: Instant)>()
  private var travelling = 0

  package init(kernelBuffer: Int) { self.kernelBuffer = kernelBuffer }

  package var backlog: Int { max(0, bytes.count - kernelBuffer - (path?.capacity ?? 0)) }
  var nextArrival: Instant { records.first?.arrival ?? .never }
  package var isEmpty: Bool { bytes.isEmpty }

  package func write(_ outbox: inout Outbox) {
    if !isClosed { dispatch(outbox.count) }
    writeCount += 1
    outbox.drain { if !isClosed { bytes += $0.assumingMemoryBound(to: UInt8.self) } }
  }

  package func write(_ raw: [UInt8]) {
    dispatch(raw.count)
    bytes += raw
  }

  package func close() { (isClosed, isReading) = (true, true) }

  package func setReading(_ isReading: Bool) { self.isReading = isReading }

  /// Loses what is on its way.
  package func discard() { (bytes, records, travelling) = ([], Queue(), 0) }

  /// Whether there are bytes or a close to deliver.
  var canMove: Bool { !isStalled && (isEmpty ? isClosed : budget > 0 && bytes.count > travelling) }

  func advance(to now: Instant) {
    while nextArrival <= now { travelling -= records.dequeue()!.count }
  }

  func take(atMost count: Int) -> ArraySlice<UInt8> {
    let taken = bytes.prefix(min(count, budget, bytes.count - travelling))
    budget -= taken.count
    bytesMoved += taken.count
    bytes = taken.count == bytes.count ? [] : bytes.dropFirst(taken.count)
    return taken
  }

  private func dispatch(_ count: Int) {
    guard let path else { return }
    for start in stride(from: 0, to: count, by: 16_384) {
      let size = min(16_384, count - start)
      records.append((size, max(path.arrival(of: size), records.last?.arrival ?? .zero)))
    }
    travelling += count
  }
}

/// What sits at the dialling end of a wire.
package protocol Endpoint: AnyObject {
  func receive(_ bytes: UnsafeRawBufferPointer, on wire: Wire)
  func closed(_ wire: Wire)
  func drained()
}

extension Endpoint {
  package func drained() {}
}

/// A simulated connection to a relay, from a client or from another relay.
package final class Wire {
  package let up: Pipe
  package let down: Pipe
  weak var client: (any Endpoint)?
  /// Nil once the relay has been told of the close, or has died.
  var connection: Connection?

  unowned let relay: SimRelay

  init(client: any Endpoint, relay: SimRelay, kernelBuffer: Int) {
    self.relay = relay
    self.client = client
    up = Pipe(kernelBuffer: kernelBuffer)
    down = Pipe(kernelBuffer: kernelBuffer)
  }

  /// A reset: what is on its way is lost, and both ends find out.
  package func cut() {
    for pipe in [up, down] {
      pipe.discard()
      pipe.close()
      pipe.isStalled = false
    }
  }

  /// Goes silent in both directions, and neither end is told.
  package func stall() { (up.isStalled, down.isStalled) = (true, true) }

  package func resume() { (up.isStalled, down.isStalled) = (false, false) }

  package func follow(_ route: Route?) { (up.path, down.path) = (route?.up, route?.down) }
}
