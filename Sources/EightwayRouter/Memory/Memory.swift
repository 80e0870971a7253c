import EightwayWire

/// What a relay holds for others, as counted against `RelayLimits.memory`.
final class Memory {
  enum Use {
    /// Unconfirmed batches, and tracks.
    case replay
    /// Handshakes, frames that have begun to arrive, and those that wait for their turn.
    case input
    /// What waits to be written.
    case output
    case members
  }

  struct Usage {
    private(set) var replay = 0
    private(set) var input = 0
    private(set) var output = 0
    private(set) var members = 0

    /// What closing connections can free. Peers send all of it again when they return.
    var traffic: Int { replay + input + output }

    mutating func add(_ bytes: Int, to use: Use) {
      switch use {
      case .replay: replay += bytes
      case .input: input += bytes
      case .output: output += bytes
      case .members: members += bytes
      }
    }
  }

  var limit: Int
  var used = Usage()
  /// The part of the input that is set aside for frames which have begun to arrive.
  var reserved = 0
  /// How many services have an account.
  var serviceCount = 0
  /// When the last shortage of any service ends.
  var shortUntil = Instant.zero
  /// The services whose senders have yet to be told of a smaller allowance.
  var tightened: [ServiceType] = []

  init(limit: Int) { self.limit = limit }

  var failure: Failure { .limit(limit, "bytes of memory", "memory") }

  /// For a life that is tracked, but is no member. Under a high limit it is more than one takes, so
  /// that their table stays small enough to grow or be emptied in one turn.
  var strangerCost: Int { max(384, limit >> 16) }

  /// What the members leave for traffic. Those of other relays cannot be refused, so however many
  /// they are, a quarter stays.
  var trafficLimit: Int { max(limit / 4, limit - used.members) }
  var isOver: Bool { used.traffic > trafficLimit }

  /// Whether `total` is past `pool`, and a service that has `own` of it is past its equal part.
  func isToBlame(own: Int, total: Int, pool: Int) -> Bool {
    total > pool && own > pool / max(1, serviceCount)
  }
}

/// Some bytes that are counted in an account, until their owner sets them to 0.
struct Charge {
  private(set) var account: Account
  private(set) var bytes = 0
  private let use: Memory.Use

  init(_ use: Memory.Use, to account: Account) { (self.use, self.account) = (use, account) }

  mutating func set(_ new: Int) {
    guard new != bytes else { return }
    account.add(new - bytes, to: use)
    bytes = new
  }

  mutating func move(to other: Account) {
    account.add(-bytes, to: use)
    other.add(bytes, to: use)
    account = other
  }
}
