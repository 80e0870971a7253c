import EightwayWire

/// The feeds that run each way in the channel to one other relay. It lasts until that channel
/// starts over.
final class RelayFeeds {
  /// The way of an unreliable batch that waits for room.
  struct Route {
    let feed: Feed
    let version: Int
    let audience: Audience
    let recipients: Int
  }

  let remote: RemoteRelay
  /// The ends of the feeds that run to this relay, by their numbers.
  var mirrors: [Int: MirrorOrigin] = [:]
  /// For a relay of 0.1: a mirror was given up, and so the channel is due to start over.
  var awaitsRestart = false

  private let context: Context
  private var feeds = BoundedMap<Feed, Void>(capacity: .max)
  private var feedsByNumber: [Int: Feed] = [:]
  private var waiting = TurnQueue<Feed>()
  private var unreliable = FreshQueue<Route>()
  private var wasLastReliable = false
  /// The allowances below a whole window, each way. The key nil stands for every service.
  private var allowances = BoundedMap<ServiceType?, Int>(capacity: 1024)
  private var allowancesGiven = BoundedMap<ServiceType?, Int>(capacity: 1024)

  init(to remote: RemoteRelay, context: Context) { (self.remote, self.context) = (remote, context) }

  func feed(numbered number: Int) -> Feed? { feedsByNumber[number] }

  /// How much of one sender's window the other relay has room for.
  func allowance(of service: ServiceType) -> Int {
    allowances.count == 0 ? .max : allowances[service] ?? allowances[nil] ?? .max
  }

  /// Tells the other relay how much this one has room for, if that has changed. One of 0.1 can
  /// only slow all its senders.
  func tellAllowance(of account: Account) {
    let (now, flow) = (context.now, context.flow)
    guard allowancesGiven.count > 0 || now < context.memory.shortUntil else { return }
    let (service, bytes) =
      remote.takesAllowances
      ? (account.service, account.allowance(at: now, flow: flow))
      : (nil, now < context.memory.shortUntil ? flow.congestion : flow.window)
    guard bytes != allowancesGiven[service] ?? flow.window else { return }
    note(bytes, for: service, in: &allowancesGiven)
    remote.send(.allow(bytes: bytes, service: service))
  }

  func allowed(_ bytes: Int, for service: ServiceType?) {
    note(bytes, for: service, in: &allowances)
    for (feed, _) in feeds.all { feed.allowanceChanged() }
  }

  /// Lets the feeds take turns, a batch or a slice each, while there is room. Unreliable batches
  /// get every other turn.
  func serve() {
    while wasLastReliable
      ? serveUnreliable() || serveReliable() : serveReliable() || serveUnreliable()
    {}
    remote.unreliableBytes = unreliable.cost
  }

  /// Nothing is written, since the other end drops them too.
  func dropFeeds() {
    (waiting, remote.unreliableBytes) = (TurnQueue(), 0)
    unreliable.removeAll(shed: shed)
    for (feed, _) in feeds.all { feed.drop() }
  }

  // MARK: From its feeds

  func add(_ feed: Feed) { feeds.insert((), for: feed) }

  func remove(_ feed: Feed) {
    feeds.remove(feed)
    if waiting.count > 2 * feeds.count { waiting.removeAll { feeds[$0] == nil } }
  }

  func wait(_ feed: Feed, isSmall: Bool) {
    waiting.append(feed, isSmall: isSmall)
    remote.needsFlush()
  }

  func offerUnreliable(_ batch: Batch, as route: Route) {
    guard remote.isReachable,
      unreliable.append(batch, by: route, limit: context.flow.congestion, now: context.now)
    else { return context.drop(batch.count * route.recipients, because: .shed) }
    remote.needsFlush()
  }

  func number(_ feed: Feed) -> Int {
    let number = remote.newFeedNumber()
    feedsByNumber[number] = feed
    return number
  }

  func retire(feed number: Int) { feedsByNumber[number] = nil }

  private func serveReliable() -> Bool {
    guard remote.hasRoom(isSmall: waiting.hasSmall), let feed = waiting.next() else { return false }
    feed.takeTurn()
    wasLastReliable = true
    return true
  }

  private func serveUnreliable() -> Bool {
    var written = 0
    while !unreliable.isEmpty, written < remote.channel.data.congestion.piece,
      let entry = unreliable.first(
        at: context.now, roundTrip: remote.channel.data.congestion.roundTrip,
        isWanted: { $0.feed.version == $0.version }, shed: shed), remote.hasRoom()
    {
      let count = entry.route.feed.write(
        entry.batch, from: unreliable.offset, number: 0, to: entry.route.audience)
      unreliable.advance(by: count)
      (written, wasLastReliable) = (written + count, false)
    }
    return written > 0
  }

  private func shed(_ entry: FreshQueue<Route>.Entry) {
    context.drop(entry.batch.count * entry.route.recipients, because: .shed)
  }

  private func note(
    _ bytes: Int, for service: ServiceType?, in table: inout BoundedMap<ServiceType?, Int>
  ) {
    if bytes < context.flow.window {
      table.insert(bytes, for: service)
    } else {
      table.remove(service)
    }
  }
}
