import EightwayWire

/// A member's place on its connection. When the connection is congested, the senders that have
/// something for it take turns here, a batch or a slice each, so that none starves.
final class Slot {
  let number: Int
  /// As it was when the member joined.
  let record: MemberRecord
  let client: PeerConnection
  let connection: Connection
  /// The low byte of the numbers of its lanes.
  let tag: UInt8
  var session: SessionLoad
  /// Nil if there are no limits.
  var rights: Rights?
  /// Made when it first sends, so a listener costs nothing.
  var origin: LocalOrigin?
  var isPaused: Bool {
    didSet {
      client.hasWaiting = true
      connection.needsFlush()
    }
  }
  /// When it last acknowledged anything new, from any sender.
  var lastProgress = Instant.zero
  private(set) var allowance: Int
  /// How many `track` frames have come. A datagram that counts otherwise may mean other peers.
  var tracksHeard = 0

  /// It holds this in turn, until this is closed.
  private let endpoint: Endpoint
  /// Lanes are numbered from the first origin that had one, so they stay short however old the relay.
  private var firstSerial: Int?
  /// The serials of origins. One whose track has gone is passed over when its turn comes.
  private var waiting = TurnQueue<Int>()
  /// How far the batches that are going in slices have got, by their origins' serials.
  private var slices: [Int: (number: Int, offset: Int)] = [:]

  init(
    _ request: JoinRequest, of record: MemberRecord, at endpoint: Endpoint, in session: SessionLoad,
    on client: PeerConnection
  ) {
    (number, isPaused, tag) = (request.slot, request.isPaused, client.newTag())
    (self.record, self.endpoint, self.session, self.client) = (record, endpoint, session, client)
    connection = client.connection
    allowance = connection.context.flow.window
    client.slots.append(self)
  }

  var life: Life { record.life }

  /// Whether a batch may be written now without jumping the queue.
  var isReady: Bool { !isPaused && waiting.isEmpty && connection.hasRoom() }
  var hasWaiting: Bool { !isPaused && !waiting.isEmpty }

  /// The number says whose lane it is, so no table of lanes is needed. An acknowledgement that comes
  /// after a lane was closed and opened again is still about that sender, and so still true.
  func lane(from origin: Origin) -> Int {
    let first = firstSerial ?? origin.serial
    firstSerial = first
    let distance = origin.serial - first
    return (distance < 0 ? -2 * distance - 1 : 2 * distance) << 8 | Int(tag)
  }

  func acknowledge(_ number: Int, lane: Int) {
    let distance = lane & 256 == 0 ? lane >> 9 : -(lane >> 9) - 1
    guard let firstSerial, let (origin, ref) = endpoint.sender(numbered: firstSerial + distance),
      origin.tracks[ref]?.slot != nil
    else { return }
    origin.acknowledge(number, ref: ref)
  }

  /// Sends the frame that `frame` makes from this slot's number.
  func send(_ frame: (Int) -> RelayFrame) { client.send(frame(number)) }

  /// Puts `member` in the outbox.
  func list(_ record: [UInt8], reach: Reach) {
    RelayFrame.encodeMember(
      slot: number, reach: reach, record: record, to: &connection.outbox)
  }

  func allow(_ bytes: Int) {
    if exchange(&allowance, with: bytes) != bytes { send { .allow(slot: $0, bytes: bytes) } }
  }

  /// Writes the first batch of that stretch of the origin's log: its next slice if it is large, and
  /// if it is small, others with it. Returns the index of the first that is not all written.
  func deliver(_ span: Range<Int>, from origin: Origin) -> Int {
    let (entry, small) = (origin.log[span.lowerBound], client.smallBatch)
    guard span.count == 1 || entry.batch.bytes.count > small else {
      return client.deliver(span, of: origin.log, lane: lane(from: origin))
    }
    let started = slices.isEmpty ? nil : slices.removeValue(forKey: origin.serial)
    let offset = started?.number == entry.number ? started?.offset ?? 0 : 0
    let end =
      offset
      + client.deliver(entry.batch, from: offset, number: entry.number, lane: lane(from: origin))
    // There is room for a later slice only because earlier ones have arrived.
    if offset > 0 { lastProgress = connection.context.now }
    guard end < entry.batch.bytes.count else { return span.lowerBound + 1 }
    slices[origin.serial] = (entry.number, end)
    return span.lowerBound
  }

  /// For a lane that closes or opens again.
  func forgetSlices(of origin: Origin) { if !slices.isEmpty { slices[origin.serial] = nil } }

  func enqueue(_ origin: Origin, isSmall: Bool) {
    if waiting.count > 2 * endpoint.senders.count + 8 {
      var seen: Set<Int> = []
      waiting.removeAll { endpoint.sender(numbered: $0) == nil || !seen.insert($0).inserted }
    }
    waiting.append(origin.serial, isSmall: isSmall)
    client.hasWaiting = true
    if !isPaused, !connection.outbox.isEmpty || connection.hasRoom(isSmall: isSmall) {
      connection.needsFlush()
    }
  }

  /// Gives the next sender its turn, and returns whether there was one and room for it.
  func serveNext() -> Bool {
    guard hasWaiting, connection.hasRoom(isSmall: waiting.hasSmall), let serial = waiting.next()
    else { return false }
    if let (origin, ref) = endpoint.sender(numbered: serial) {
      origin.tracks[ref]?.takeTurn(in: origin)
    }
    return true
  }

  func close() {
    endpoint.forEachTrack { origin, ref in
      if origin.tracks[ref]?.slot != nil { origin.tracks[ref]?.unbind(in: origin) }
    }
    endpoint.slot = nil
    client.store?.close(self)
    origin.take()?.slot = nil
    client.slots.removeAll { $0 === self }
  }
}
