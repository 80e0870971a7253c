import EightwayWire

/// The feeds that run each way in the channel to one other relay. It lasts until that channel
/// starts over.
final class RelayFeeds {
  let remote: RemoteRelay
  /// The ends of the feeds that run to this relay, by their numbers.
  var mirrors: [Int: MirrorOrigin] = [:]

  private let context: Context
  private var feeds = BoundedMap<Feed, Void>(capacity: .max)
  private var feedsByNumber: [Int: Feed] = [:]
  private var waiting = Queue<Feed>()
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
      remote.agreement?.lacks.contains(.allowances) == false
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

  /// Lets the feeds take turns, a batch each, while there is room.
  func serve() {
    while remote.hasRoom, let feed = waiting.dequeue() { feed.takeTurn() }
  }

  /// Nothing is written, since the other end drops them too.
  func dropFeeds() {
    waiting = Queue()
    for (feed, _) in feeds.all { feed.drop() }
  }

  // MARK: From its feeds

  func add(_ feed: Feed) { feeds.insert((), for: feed) }

  func remove(_ feed: Feed) {
    feeds.remove(feed)
    if waiting.count > 2 * feeds.count { waiting.removeAll { feeds[$0] == nil } }
  }

  func wait(_ feed: Feed) {
    waiting.append(feed)
    remote.needsFlush()
  }

  func number(_ feed: Feed) -> Int {
    let number = remote.newFeedNumber()
    feedsByNumber[number] = feed
    return number
  }

  func retire(feed number: Int) { feedsByNumber[number] = nil }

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
