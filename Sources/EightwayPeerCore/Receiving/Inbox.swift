import EightwayWire

/// The events that the app has not read yet. Batches stay packed until it does.
///
/// Only the front of the queue is *accepted*, that is, acknowledged. So a slow reader
/// acknowledges at the pace that it reads, instead of in bursts between which it would look stuck.
struct Inbox {
  struct Item {
    var content: Arrival
    /// It cannot be read until the app has decided about this peer.
    var awaitingTrust: RosterEntry?
    /// What to acknowledge once this is accepted.
    var mark: (member: RosterEntry, number: Int)?

    var cost: Int {
      switch content {
      case .batch(let batch, _): 128 + batch.bytes.count
      case .event(.joined(let snapshot)), .event(.changed(let snapshot)):
        512 + snapshot.record.certificate.count + snapshot.record.info.info.byteCount
      case .event(.offered(let incoming)): 512 + incoming.name.utf8.count
      case .event(.invited(let invitation)): 512 + invitation.context.count
      case .event, .nothing: 256
      }
    }
  }

  private var items = Queue<Item>()
  /// Where the next message starts in the first item, if part of that has been read.
  private var offset: Int?
  private var index = 0
  private var acceptedCount = 0
  private var acceptedCost = 0
  private(set) var cost = 0

  var isReadable: Bool { !items.isEmpty && items[0].awaitingTrust?.trust != .undecided }
  var isAllAccepted: Bool { acceptedCount == items.count }

  /// Blanks whatever is from or about that life since it last joined. The app may have accepted it
  /// before that, and not yet have read what it sent then.
  mutating func erase(_ life: Life) {
    let start = items.lastIndex {
      if case .event(.joined(let member)) = $0.content { member.record.life == life } else { false }
    }
    for index in (start ?? items.count)..<items.count {
      switch items[index].content {
      case .batch(_, let snapshot) where snapshot.record.life == life: break
      case .event(let event) where event.snapshot?.record.life == life: break
      default: continue
      }
      let before = items[index].cost
      items[index].content = .nothing
      cost += items[index].cost - before
      if index < acceptedCount { acceptedCost += items[index].cost - before }
    }
  }

  mutating func append(_ item: Item) {
    items.append(item)
    cost += item.cost
  }

  /// Accepts one more item, unless `limit` bytes are accepted and unread already.
  mutating func accept(limit: Int) -> Item? {
    guard acceptedCount < items.count, acceptedCost < limit else { return nil }
    let item = items[acceptedCount]
    acceptedCount += 1
    acceptedCost += item.cost
    return item
  }

  /// Reads from the accepted part.
  mutating func next() -> Event? {
    while acceptedCount > 0, isReadable {
      switch items[0].content {
      case .event(let event):
        removeFirst()
        return event
      case .batch(let batch, let snapshot):
        let message = batch.message(at: offset ?? batch.start)
        let place = (items[0].mark?.number ?? 0, exchange(&index, with: index + 1))
        if message.endIndex < batch.bytes.count { offset = message.endIndex } else { removeFirst() }
        return .message(from: snapshot, topic: batch.topic, bytes: message, place: place)
      case .nothing:
        removeFirst()
      }
    }
    return nil
  }

  /// Likewise, but a batch comes whole. The two ways are not to be mixed.
  mutating func nextWhole() -> Arrival? {
    guard acceptedCount > 0 else { return nil }
    defer { removeFirst() }
    return items[0].content
  }

  private mutating func removeFirst() {
    let removed = items.dequeue()?.cost ?? 0
    (offset, index) = (nil, 0)
    cost -= removed
    acceptedCount -= 1
    acceptedCost -= removed
  }
}
