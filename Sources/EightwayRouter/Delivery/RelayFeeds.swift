import EightwayWire

/// The feeds that run each way in the channel to one other relay. It lasts until that channel
/// starts over.
final class RelayFeeds {
  let remote: RemoteRelay
  /// How much of one sender's window the other relay has room for.
  private(set) var allowance = Int.max
  /// The ends of the feeds that run to this relay, by their numbers.
  var mirrors: [Int: MirrorOrigin] = [:]

  private var feeds: [Feed] = []
  private var feedsByNumber: [Int: Feed] = [:]
  private var waiting = Queue<Feed>()
  private var allowanceGiven: Int

  init(to remote: RemoteRelay, window: Int) { (self.remote, allowanceGiven) = (remote, window) }

  func feed(numbered number: Int) -> Feed? { feedsByNumber[number] }

  /// Tells the other relay how much this one has room for, if that has changed.
  func allow(_ bytes: Int) {
    if exchange(&allowanceGiven, with: bytes) != bytes { remote.send(.allow(bytes: bytes)) }
  }

  func allowed(_ bytes: Int) {
    allowance = bytes
    for feed in feeds { feed.allowanceChanged() }
  }

  /// Lets the feeds take turns, a batch each, while there is room.
  func serve() {
    while remote.hasRoom, let feed = waiting.dequeue() { feed.takeTurn() }
  }

  /// Nothing is written, since the other end drops them too.
  func dropFeeds() {
    waiting = Queue()
    for feed in exchange(&feeds, with: []) { feed.drop() }
  }

  // MARK: From its feeds

  func add(_ feed: Feed) { feeds.append(feed) }

  func remove(_ feed: Feed) {
    feeds.removeAll { $0 === feed }
    waiting.removeAll { $0 === feed }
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
}
