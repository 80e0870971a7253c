import EightwayWire

/// The settings, the time and the counters that all parts of one router share. It refers to no
/// part, member or connection, so nothing can be reached or called through it.
final class Context {
  let runID: RelayRunID
  var policy: Policy { didSet { memory.limit = policy.limits.memory } }
  let flow: FlowLimits
  let cryptography: any Cryptography
  let pool = BufferPool()

  /// The time of the event being handled.
  var now = Instant.zero
  var memory: Memory
  var totals = Totals()
  var notices: [Notice] = []
  private(set) var drops: [DropReason: Int] = [:]
  private(set) var refusals: [Reason: Int] = [:]

  init(runID: RelayRunID, policy: Policy, flow: FlowLimits, cryptography: any Cryptography) {
    self.runID = runID
    self.policy = policy
    memory = Memory(limit: policy.limits.memory)
    self.flow = flow
    self.cryptography = cryptography
  }

  /// How much each sender may have here. Past half the limit that is little, so senders slow down,
  /// and give up on stuck recipients as they would with a full window.
  var allowance: Int { memory.isShort(at: now) ? flow.congestion : flow.window }

  func refused(_ address: String, _ failure: Failure) {
    refusals[failure.reason, default: 0] += 1
    notices.append(.refused(address: address, failure))
  }

  func drop(_ count: Int, because reason: DropReason) {
    if count > 0 { drops[reason, default: 0] += count }
  }
}
