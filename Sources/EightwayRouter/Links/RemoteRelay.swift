import EightwayWire

/// Another relay, near or far: the channel to it, and the feeds that run each way in that.
final class RemoteRelay {
  /// Control frames pile up while a relay is out of reach. Past this the channel starts over.
  private static let backlogLimit = 64 << 20

  /// While more than this waits on the control stream, changes of info wait too, and are merged.
  private static let busyControl = 16 << 10

  let runID: RelayRunID
  /// It changes with the relay's certificate.
  var id: NodeID
  let name: DisplayName
  var channel: Channel
  /// From its latest offer. It is kept when the channel starts over, since its members are too.
  var agreement: Agreement?
  /// Whether it has made its offer on this channel.
  var hasOffered = false
  /// How much of one sender's window it has room for.
  private(set) var allowance = Int.max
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
  private var allowanceGiven: Int
  /// Members of this relay whose latest info it has yet to be sent.
  private var stale = BoundedMap<Life, Member>(capacity: .max)

  init(_ state: LinkState, context: Context) {
    runID = state.runID
    id = state.id
    name = state.name
    allowanceGiven = context.flow.window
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

  var bridges: [Bridge] { agreement?.bridges ?? [] }

  func shares(_ service: ServiceType) -> Bool { hasOffered && agreement?.shares(service) == true }

  func claim(_ member: Member, mayWait: Bool) {
    stale.insert(member, for: member.life)
    if !mayWait || channel.control.waitingBytes < Self.busyControl { catchUp(on: member) }
  }

  /// Sends the member's claim, if that is waiting.
  func catchUp(on member: Member) {
    guard stale.count > 0, stale.remove(member.life) != nil, let claim = member.published else {
      return
    }
    send(.claim(claim))
  }

  func updateAllowance() {
    guard exchange(&allowanceGiven, with: context.allowance) != allowanceGiven else { return }
    send(.allow(bytes: allowanceGiven))
  }

  func allow(_ bytes: Int) {
    allowance = bytes
    for feed in feeds { feed.allowanceChanged() }
  }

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
    while channel.control.waitingBytes < Self.busyControl, let member = stale.oldest?.value {
      catchUp(on: member)
    }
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

  /// Forgets all that was said on the channel. The other end is not told, as it does the same.
  func clear() {
    (hasOffered, allowance, allowanceGiven) = (false, .max, context.flow.window)
    stale = BoundedMap(capacity: .max)
    mirrors = [:]
    waiting = Queue()
    for feed in exchange(&feeds, with: []) { feed.drop() }
  }
}
