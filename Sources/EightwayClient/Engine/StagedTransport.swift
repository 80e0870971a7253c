import EightwayPlatform
import EightwayWire

/// Holds what the core writes until the lock is released, so that the app can go on sending while
/// the loop encrypts.
final class StagedTransport: Transport {
  private let socket: any Socket
  /// The first `used` are waiting. The rest are empty, and keep their memory for the next turn.
  private var staged: [Outbox] = []
  private var used = 0
  private var stagedBytes = 0

  init(_ socket: any Socket) { self.socket = socket }

  var backlog: Int { socket.backlog + stagedBytes }
  var isStarved: Bool { socket.isStarved }

  func write(_ outbox: inout Outbox) {
    if used == staged.count { staged.append(Outbox()) }
    stagedBytes += outbox.count
    swap(&staged[used], &outbox)
    used += 1
  }

  func close() { socket.close() }

  /// Returns whether the core may have stopped for want of room that there now is.
  func writeOut() -> Bool {
    guard used > 0 else { return false }
    let before = backlog
    for index in 0..<used { socket.write(&staged[index]) }
    (used, stagedBytes) = (0, 0)
    return before >= FlowLimits().congestion && backlog < before
  }
}
