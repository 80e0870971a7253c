import EightwayWire

/// What all parts of one router share: its settings, its timers and what it has to report.
final class Context {
  let runID: RelayRunID
  var policy: Policy { didSet { memory.limit = policy.limits.memory } }
  let flow: FlowLimits
  let cryptography: any Cryptography
  let timers = Timers()
  let pool = BufferPool()
  lazy var delayedFlushes = DelayedFlushQueue(context: self)

  /// The time of the event being handled.
  var now = Instant.zero
  /// Connections with something to write at the end of this turn.
  var unflushed = Queue<Connection>()
  var datagramTokens: [[UInt8]: Connection] = [:]
  var unflushedRemotes = Queue<RemoteRelay>()
  /// The other relays that are in reach or lately were, oldest first.
  var remotes: [RemoteRelay] = []
  var clock = StampClock()
  private var lastEpoch = 0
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

  var peerLimitFailure: Failure { .limit(policy.limits.peers, "peers", "peers") }

  func refused(_ connection: Connection, _ failure: Failure) {
    refusals[failure.reason, default: 0] += 1
    notices.append(.refused(address: connection.address, failure))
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
