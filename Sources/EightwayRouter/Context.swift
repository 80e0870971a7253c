import EightwayWire

/// The settings, the time and the counters that all parts of one router share. It refers to no
/// part, member or connection, so nothing can be reached or called through it.
final class Context {
  let runID: RelayRunID
  var policy: Policy { didSet { applyMemoryLimit() } }
  let flow: FlowLimits
  let cryptography: any Cryptography
  /// The wall clock, in milliseconds since 1970.
  let date: () -> Int
  let pool = BufferPool()
  let memory: Memory

  /// The time of the event being handled.
  var now = Instant.zero
  /// Whether the machine has so much to do that answers are late whatever the path.
  var isStarved = false
  /// It may stop at any moment, so no channel is to coalesce.
  var isDraining = false
  var totals = Totals()
  var notices: [Notice] = []
  var linkChanges = 0
  private(set) var drops: [DropReason: Int] = [:]
  private(set) var refusals: [Reason: Int] = [:]
  private(set) var recentRefusals = RecentRefusals()

  init(
    runID: RelayRunID, policy: Policy, flow: FlowLimits, cryptography: any Cryptography,
    date: @escaping () -> Int
  ) {
    (self.runID, self.date) = (runID, date)
    self.policy = policy
    memory = Memory(limit: policy.limits.memory)
    self.flow = flow
    self.cryptography = cryptography
    applyMemoryLimit()
  }

  func refused(_ address: String, _ failure: Failure) {
    refusals[failure.reason, default: 0] += 1
    // A box that lists itself among its links refuses itself so, and no peer is ever told that.
    if failure.reason != .invalid { recentRefusals.add(failure, from: address, date: date()) }
    notices.append(.refused(address: address, failure))
  }

  func drop(_ count: Int, because reason: DropReason) {
    if count > 0 { drops[reason, default: 0] += count }
  }

  private func applyMemoryLimit() {
    (memory.limit, pool.limit) = (policy.limits.memory, min(8 << 20, policy.limits.cacheBytes))
  }
}
