import EightwayWire

/// What one service takes of the relay's memory and time. The relay has one of its own, for
/// handshakes and links. It lasts for as long as anything is charged to it.
final class Account: IdentityHashable {
  /// A shortage lasts a while, or every sender would burst the moment that any memory came free.
  private static let shortage = Interval.seconds(10)

  let service: ServiceType?
  let memory: Memory
  /// The parent of the shares of its sessions.
  let share: Share
  /// For comings and goings in small sessions, so that a storm of those counts as one cause.
  let membershipShare: Share
  /// For the frames that concern no session, and so must not wait behind one.
  let lightShare: Share

  private(set) var used = Memory.Usage()
  var reserved = 0 { didSet { memory.reserved += reserved - oldValue } }
  /// How many of its senders have anything unconfirmed.
  var senderCount = 0
  var sharedBatches = SharedBatches()
  var load = WriteDelays.Load()

  private let accounts: Accounts?
  private var shortUntil = Instant.zero
  private var shortAllowance = Int.max

  init(of service: ServiceType?, in accounts: Accounts?, memory: Memory, under root: Share) {
    (self.service, self.accounts, self.memory) = (service, accounts, memory)
    share = Share(under: root)
    (membershipShare, lightShare) = (Share(under: share), Share(under: share))
    if service != nil { memory.serviceCount += 1 }
  }

  deinit {
    guard let service else { return }
    memory.serviceCount -= 1
    accounts?.forget(service)
  }

  func add(_ bytes: Int, to use: Memory.Use) {
    used.add(bytes, to: use)
    memory.used.add(bytes, to: use)
  }

  /// Its connections then take a batch only when they have written the last.
  var isShortOfOutput: Bool {
    memory.isToBlame(own: used.output, total: memory.used.output, pool: memory.limit / 4)
  }

  /// The last quarter is for the services that have little.
  var hasRoomForMember: Bool {
    memory.used.members < memory.limit / 4 * 3
      && !memory.isToBlame(own: used.members, total: memory.used.members, pool: memory.limit / 2)
  }

  /// A service's first frame always fits. Large ones leave some room for ordinary batches.
  func hasRoom(forFrameOf bytes: Int, flow: FlowLimits) -> Bool {
    let pool = memory.limit / (bytes > 2 * flow.batch ? 5 : 4)
    return reserved == 0
      || !memory.isToBlame(own: reserved + bytes, total: memory.reserved + bytes, pool: pool)
  }

  func isShort(at now: Instant) -> Bool { now < shortUntil }

  /// How much each of its senders may have here. In a shortage that is little, so they slow down,
  /// and give up on stuck recipients as they would with a full window.
  func allowance(at now: Instant, flow: FlowLimits) -> Int {
    isShort(at: now) ? shortAllowance : flow.window
  }

  /// Starts or prolongs a shortage, if traffic takes half of its memory and this service is a cause.
  func checkForShortage(at now: Instant, flow: FlowLimits) {
    let pool = memory.trafficLimit / 2
    guard memory.isToBlame(own: used.traffic, total: memory.used.traffic, pool: pool) else {
      return
    }
    // A power of two that only falls, so that senders are seldom told.
    let part = max(1, pool / 2 / max(1, senderCount))
    let rounded = min(flow.congestion, 1 << (Int.bitWidth - 1 - part.leadingZeroBitCount))
    let before = allowance(at: now, flow: flow)
    (shortAllowance, shortUntil) = (min(before, rounded), now + Self.shortage)
    memory.shortUntil = shortUntil
    if shortAllowance < before, let service { memory.tightened.append(service) }
  }
}

/// Finds the account of a service, without keeping it alive.
final class Accounts {
  /// Not weak, which would make each retain of an account slower. One forgets itself as it ends.
  private struct Entry { unowned let account: Account }

  let relay: Account
  private let root: Share
  private var entries: [ServiceType: Entry] = [:]

  init(memory: Memory, under root: Share) {
    self.root = root
    relay = Account(of: nil, in: nil, memory: memory, under: root)
  }

  subscript(service: ServiceType) -> Account {
    if let account = entries[service]?.account { return account }
    let account = Account(of: service, in: self, memory: relay.memory, under: root)
    entries[service] = Entry(account: account)
    return account
  }

  fileprivate func forget(_ service: ServiceType) { entries[service] = nil }
}
