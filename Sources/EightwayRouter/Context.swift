import EightwayWire

/// What all parts of one router share: its settings, its timers and what it has to report.
final class Context {
  let policy: Policy
  let flow: FlowLimits
  let cryptography: any Cryptography
  let timers = Timers()

  /// The time of the event being handled.
  var now = Instant.zero
  /// Connections with something to write at the end of this turn.
  var unflushed = Queue<Connection>()
  /// What replay logs and tracks hold, as counted against `Policy.memoryLimit`.
  var heldBytes = 0
  var notices: [Notice] = []
  private(set) var drops: [DropReason: Int] = [:]

  init(policy: Policy, flow: FlowLimits, cryptography: any Cryptography) {
    self.policy = policy
    self.flow = flow
    self.cryptography = cryptography
  }

  func drop(_ count: Int, because reason: DropReason) {
    if count > 0 { drops[reason, default: 0] += count }
  }
}
