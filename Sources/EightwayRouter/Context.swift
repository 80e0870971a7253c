import EightwayWire

/// What all parts of one router share: its settings, its timers and what it has to report.
final class Context {
  let node: Node
  let policy: Policy
  let flow: FlowLimits
  let cryptography: any Cryptography
  let timers = Timers()

  /// The time of the event being handled.
  var now = Instant.zero
  /// Connections with something to write at the end of this turn.
  var unflushed = Queue<Connection>()
  var unflushedRemotes = Queue<Remote>()
  /// The other relays that are in reach or lately were, oldest first.
  var remotes: [Remote] = []
  var clock = StampClock()
  private var lastEpoch = 0
  /// What replay logs and tracks hold, as counted against `Policy.memoryLimit`.
  var heldBytes = 0 {
    didSet { if heldBytes > policy.memoryLimit / 2 { shortOfMemoryUntil = now + .seconds(10) } }
  }
  /// It lasts a while, or every sender would burst the moment that any memory came free.
  private var shortOfMemoryUntil = Instant.zero
  var notices: [Notice] = []
  private(set) var drops: [DropReason: Int] = [:]

  init(node: Node, policy: Policy, flow: FlowLimits, cryptography: any Cryptography) {
    self.node = node
    self.policy = policy
    self.flow = flow
    self.cryptography = cryptography
  }

  /// How much each sender may have here. Past half the limit that is little, so senders slow down,
  /// and give up on stuck recipients as they would with a full window.
  var allowance: Int { now < shortOfMemoryUntil ? flow.congestion : flow.window }

  var memoryFailure: Failure {
    Failure(.busy, "the relay is at its memory limit of \(policy.memoryLimit) bytes")
  }

  var peerLimitFailure: Failure {
    Failure(.busy, "the relay has reached its limit of \(policy.peerLimit) peers")
  }

  func newChannel() -> Channel {
    lastEpoch += 1
    return Channel(epoch: lastEpoch, window: flow.congestion)
  }

  /// Sends to every relay that shares `service`.
  func broadcast(_ frame: @autoclosure () -> ChannelFrame, about service: ServiceType) {
    for remote in remotes where remote.shares(service) { remote.send(frame()) }
  }

  func drop(_ count: Int, because reason: DropReason) {
    if count > 0 { drops[reason, default: 0] += count }
  }
}
