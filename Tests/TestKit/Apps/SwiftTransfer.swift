import EightwayPeerCore
import EightwayWire

/// One end of a stream or a file in a `SwiftCore`, moved as an app's task would move it.
package final class SwiftTransfer: SimTransfer {
  private static let period = [UInt8](0..<251)

  package let plan: TransferPlan
  package var isPaused = false
  package private(set) var position = 0
  package private(set) var isWhole = false
  private let transfer: Transfer
  private let transfers: Transfers
  private unowned let client: SwiftCore
  private var isWaiting = false

  init(_ transfer: Transfer, in transfers: Transfers, of client: SwiftCore) {
    (self.transfer, self.transfers, self.client) = (transfer, transfers, client)
    plan = TransferPlan(name: transfer.name)
  }

  package var failure: Failure? { transfer.failure }
  package var wait: TransferWait? { transfer.wait }

  /// It moves only when it has been woken, so a missed wake-up shows as a transfer that never ends.
  func advance() {
    while !isOver, !isPaused, !isWaiting {
      guard (try? step()) != true, !isOver else { continue }
      isWaiting = true
      let wake: RequestEnd = { [weak self] _ in self?.isWaiting = false }
      client.request(then: wake) {
        transfers.wait(for: transfer)
      }
    }
  }

  /// Each byte is its place modulo 251. A debug build would take minutes over them one by one.
  private static func content(_ range: Range<Int>) -> [UInt8] {
    let start = range.lowerBound % 251
    var bytes = period
    while bytes.count < start + range.count { bytes += bytes }
    return Array(bytes[start..<start + range.count])
  }

  /// Returns whether it got any further.
  private func step() throws -> Bool {
    if let transfer = transfer as? Outgoing { return try write(transfer) }
    return try (transfer as? Incoming).map(read) ?? false
  }

  private func write(_ transfer: Outgoing) throws -> Bool {
    guard !transfer.isEnded else {
      isWhole = transfer.isDone
      return false
    }
    let bytes = Self.content(position..<min(plan.length, position + 64_000))
    let count = try transfers.write(bytes[...], to: transfer, now: client.world.now)
    position += count
    guard position == plan.length else { return count > 0 }
    try transfers.end(
      transfer,
      digest: plan.kind == .stream ? [] : client.world.sha256(Self.content(0..<plan.length)))
    isWhole = plan.kind == .stream
    return true
  }

  private func read(_ transfer: Incoming) throws -> Bool {
    guard plan.kind != .unwanted else {
      transfers.cancel(transfer, Failure(.declined, ""))
      return false
    }
    guard let chunks = try transfers.read(transfer, upTo: .max) else { return false }
    let audit = client.world.audit
    for chunk in chunks {
      let end = position + chunk.count
      if Array(chunk) != Self.content(position..<end) { audit.fail("a transfer was altered") }
      position = end
    }
    isWhole = chunks.isEmpty
    if isWhole, position != plan.length { audit.fail("a transfer that was cut short looked whole") }
    if isWhole, plan.kind == .file { transfers.stored(transfer) }
    return true
  }
}
