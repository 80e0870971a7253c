import EightwayPeerCore
import EightwayWire

/// One end of a stream whose name is its length, and whose bytes count up.
package final class SimStream {
  package let transfer: Transfer
  package var isPaused = false
  package private(set) var position = 0
  package private(set) var isWhole = false
  private unowned let seat: SimSeat
  private var isWaiting = false

  init(_ transfer: Transfer, at seat: SimSeat) { (self.transfer, self.seat) = (transfer, seat) }

  package var isOver: Bool { isWhole || transfer.failure != nil }

  /// It moves only when it has been woken, so a missed wake-up shows as a stream that never ends.
  func advance() {
    while !isOver, !isPaused, !isWaiting {
      guard (try? step()) != true, !isOver else { continue }
      isWaiting = true
      seat.peer.waiting[seat.core.transfers.wait(for: transfer)] = { [unowned self] _ in
        isWaiting = false
      }
    }
  }

  private func step() throws -> Bool {
    let (transfers, length, world) = (seat.core.transfers, Int(transfer.name) ?? 0, seat.peer.world)
    if let transfer = transfer as? Outgoing {
      let bytes = (position..<min(length, position + 64_000)).map { UInt8($0 % 251) }
      let count = try transfers.write(bytes[...], to: transfer, now: world.now)
      position += count
      if position == length { try transfers.end(transfer) }
      isWhole = position == length
      return count > 0
    }
    guard let transfer = transfer as? Incoming,
      let chunks = try transfers.read(transfer, upTo: .max)
    else { return false }
    for byte in chunks.joined() {
      if byte != position % 251 { world.audit.fail("a stream was altered") }
      position += 1
    }
    isWhole = chunks.isEmpty
    if isWhole, position != length { world.audit.fail("a stream that was cut short looked whole") }
    return true
  }
}
