import EightwayWire

/// Another relay, near or far: the channel to it, and the feeds that run each way in that.
final class Remote {
  /// Control frames pile up while a relay is out of reach. Past this the channel starts over.
  private static let backlogLimit = 64 << 20

  let node: Node
  let name: DisplayName
  var channel: Channel
  /// Nil until it has made its offer on this channel.
  var agreement: Agreement?
  /// Kept when the channel starts over, since its members are too.
  var bridges: [Bridge] = []
  var isReachable = false
  var memberCount = 0
  /// This relay's copies of its members' origins, by its feed numbers.
  var mirrors: [Int: Life] = [:]
  var timer: Timer?
  var isProbeDue = true
  var lastHeard: Instant

  private let context: Context
  private var feeds: [Feed] = []
  private var feedsByNumber: [Int: Feed] = [:]
  private var lastFeed = 0
  private var waiting = Queue<Feed>()
  private var isUnflushed = false

  init(_ state: LinkState, context: Context) {
    node = state.node
    name = state.name
    self.context = context
    channel = context.newChannel()
    lastHeard = context.now
  }

  var isOverloaded: Bool {
    channel.control.waitingBytes + channel.data.waitingBytes > Self.backlogLimit
  }

  /// When it was last known to be there. A relay that is only behind a slow link keeps answering
  /// probes, so its members are not taken for stuck.
  var lastSignOfLife: Instant { isReachable && channel.isIdle ? context.now : lastHeard }

  func shares(_ service: ServiceType) -> Bool { agreement?.shares(service) ?? false }

  func send(_ frame: ChannelFrame) {
    lastHeard = lastSignOfLife
    if frame.isData {
      frame.encode(to: &channel.data.outbox)
    } else {
      frame.encode(to: &channel.control.outbox)
    }
    needsFlush()
  }

  func needsFlush() {
    guard !isUnflushed else { return }
    isUnflushed = true
    context.unflushedRemotes.append(self)
  }

  /// Lets the feeds take turns while there is room, and sends what is due.
  func flush(_ send: (Packet) -> Void) {
    defer { isUnflushed = false }
    guard isReachable else { return }
    while channel.hasRoomForData, let feed = waiting.dequeue() { feed.takeTurn() }
    channel.transmit(isProbing: exchange(&isProbeDue, with: false), send)
  }

  // MARK: Feeds from here

  var hasRoom: Bool { isReachable && channel.hasRoomForData }

  func add(_ feed: Feed) { feeds.append(feed) }

  func remove(_ feed: Feed) {
    feeds.removeAll { $0 === feed }
    waiting.removeAll { $0 === feed }
  }

  func wait(_ feed: Feed) {
    waiting.append(feed)
    needsFlush()
  }

  func number(_ feed: Feed) -> Int {
    lastFeed += 1
    feedsByNumber[lastFeed] = feed
    return lastFeed
  }

  func retire(feed number: Int) { feedsByNumber[number] = nil }

  func feed(numbered number: Int) -> Feed? { feedsByNumber[number] }

  /// For a channel that is starting over, so the other end is not told.
  func dropFeeds() {
    waiting = Queue()
    for feed in exchange(&feeds, with: []) { feed.drop() }
  }
}
