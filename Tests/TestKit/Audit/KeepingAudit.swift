import EightwayPeerCore
import EightwayRouter
import EightwayWire

/// Promise 11: what was confirmed is read once and in order on every box, and all boxes end with
/// the same value for each key.
final class KeepingAudit {
  private enum Standing { case sent, confirmed, doubtful }

  private struct Write {
    unowned let sender: SimSeat
    let topic: String
    let key: String?
    let isRemoval: Bool
    /// The writes to that key which its sender had made or seen.
    let seen: Set<Int>
    /// Among all that were accepted.
    var place = 0
    var standing = Standing.sent
    var id: String?

    var slot: String? { key.map { "\(sender.session) \(topic) \($0)" } }
  }

  private struct File {
    unowned let sender: SimSeat
    let bytes: [UInt8]
    var standing = Standing.sent
  }

  var topics = Reach.everything
  /// Whether anything may expire.
  var expires = false
  /// Nil if it is longer than any run.
  var lifetime: Interval?
  /// Whether a sender's message may have been left on a box out of reach while it went on at another.
  var mayStrand = false
  /// Whether a write may have failed, so that one which was sent again is stored late.
  var hasDiskFailed = false

  private unowned let audit: Audit
  private var writes: [Int: Write] = [:]
  private var files: [String: File] = [:]
  private var acceptedCount = 0
  private var pending: [Life: [Int]] = [:]
  private var seen: [Life: Set<Int>] = [:]
  /// The keys of which the only copy of some write was lost with a disk.
  private var harmedKeys: Set<String> = []

  init(_ audit: Audit) { self.audit = audit }

  // MARK: Writing

  func write(_ number: Int, key: String?, isRemoval: Bool = false, topic: Topic, by seat: SimSeat) {
    guard !seat.session.name.isReserved, topics.allows(topic) else { return }
    let before = key == nil ? [] : seen[seat.life] ?? []
    writes[number] = Write(
      sender: seat, topic: topic.text, key: key, isRemoval: isRemoval, seen: before)
    if let key { seat.peer.world.trace("\(seat) writes \(topic.text) \(key)=\(number)") }
    if key != nil { seen[seat.life, default: []].insert(number) }
  }

  func accepted(_ number: Int) {
    guard let sender = writes[number]?.sender else { return }
    writes[number]?.place = acceptedCount
    acceptedCount += 1
    pending[sender.life, default: []].append(number)
  }

  func unconfirmed(of seat: SimSeat) -> [Int] { pending[seat.life] ?? [] }

  func flushed(_ covered: [Int], by seat: SimSeat, failure: Failure?) {
    // A client without the feature cannot be told, and nor can a box see past its list of the trusted.
    let isUntold =
      !seat.peer.knowsKeeping
      && (hasDiskFailed || seat.checksTrust
        || seat.peer.world.everyPeer.lazy.flatMap(\.seats).contains(where: seat.isAtOdds))
    if failure?.reason == .notKept || isUntold {
      for number in pending.removeValue(forKey: seat.life) ?? [] {
        writes[number]?.standing = .doubtful
      }
    } else if failure == nil || failure?.reason == .undelivered {
      for number in covered where writes[number]?.standing == .sent {
        writes[number]?.standing = .confirmed
      }
      pending[seat.life]?.removeAll(where: Set(covered).contains)
    }
  }

  func sharing(_ id: String, bytes: [UInt8], by seat: SimSeat) {
    files[id] = File(sender: seat, bytes: bytes)
  }

  func shared(_ id: String, failure: Failure?) {
    audit.count("share \(failure?.reason.description ?? "done")")
    if failure == nil, files[id]?.standing == .sent { files[id]?.standing = .confirmed }
    if failure?.reason == .damaged { audit.fail("a shared file was damaged on its way") }
  }

  /// No promise covers what only that disk had.
  func lose(_ disk: MemoryStorage.Contents, leaving others: [MemoryStorage.Contents]) {
    (mayStrand, hasDiskFailed) = (true, true)
    let (copies, blobs) = (Set(others.flatMap(\.entries).map(\.id)), others.flatMap(\.files.values))
    for entry in disk.entries where !copies.contains(entry.id) {
      files[entry.messageID(0).description]?.standing = .doubtful
      entry.batch.forEachMessage { $0.number.map { writes[$0]?.standing = .doubtful } }
      guard entry.note.kind.isKeyed else { continue }
      harmedKeys.insert("\(entry.session) \(entry.batch.topic.text) \(entry.note.key)")
    }
    for (id, file) in files
    where disk.files.values.contains(file.bytes) && !blobs.contains(file.bytes) {
      files[id]?.standing = .doubtful
    }
  }

  // MARK: Reading

  func sawLive(_ number: Int, from life: Life, place: (number: Int, index: Int), at seat: SimSeat) {
    guard let write = writes[number] else { return }
    if write.key != nil { seen[seat.life, default: []].insert(number) }
    guard seat.peer.isSwift, seat.peer.knowsKeeping, write.sender.peer.knowsKeeping else { return }
    name(number, MessageID(sender: life, number: place.number, index: place.index).description)
  }

  func read(_ item: KeptItem, by reader: SimReader) {
    switch item {
    case .message(let id, let topic, let bytes):
      audit.count("kept")
      guard let write = check(bytes, topic: topic, key: nil, for: reader), let number = bytes.number
      else { return }
      name(number, id)
      if !reader.memory.numbers.insert(number).inserted { audit.fail("kept \(number) came twice") }
      let place = write.place
      guard reader.memory.latest.updateValue(place, forKey: write.sender.life) ?? -1 > place else {
        return
      }
      if mayStrand || hasDiskFailed { return audit.count("stranded") }
      audit.fail("kept \(number) came out of order")
    case .state(let key, let topic, let bytes?):
      audit.count("state")
      guard check(bytes, topic: topic, key: key, for: reader) != nil else { return }
      seen[reader.seat.life, default: []].insert(bytes.number ?? -1)
    case .state: audit.count("removal")
    case .file(let id):
      if files[id] == nil { audit.fail("a file that nobody shared is in the history") }
      if !reader.memory.files.insert(id).inserted { audit.fail("a shared file came twice") }
    case .forgotten: audit.count("forgotten")
    case .gap:
      audit.count("history gap")
      reader.memory.hasGap = true
      if !expires { audit.fail("\(reader.seat) was told of a gap, though nothing expires") }
    case .caughtUp: reader.memory.caughtUpAt = reader.memory.caughtUpAt ?? acceptedCount
    case .failed(let failure):
      if reader.seat.isStaying { audit.count("history \(failure.reason)") }
      if failure.reason == .protocolError { audit.fail("a history failed: \(failure)") }
    }
  }

  func fetched(_ id: String, bytes: [UInt8]) {
    audit.count("fetched")
    if files[id]?.bytes != bytes { audit.fail("a fetched file is not the one that was shared") }
  }

  // MARK: Once all is quiet

  /// Returns the files that it must be able to fetch.
  @discardableResult
  func checkIsWhole(_ reader: SimReader) -> [String] {
    let memory = reader.memory
    guard let caughtUpAt = memory.caughtUpAt else {
      audit.fail("\(reader.seat) never caught up")
      return []
    }
    guard !memory.hasGap, lifetime == nil else { return [] }
    for (number, write) in writes
    where write.key == nil && write.standing == .confirmed && !memory.numbers.contains(number)
      && way(from: write.sender, to: reader.seat, topic: write.topic) == .yes
      && (!expires && !memory.isPartial || write.place >= caughtUpAt && !mayStrand)
    {
      audit.fail("confirmed \(number) never reached the history of \(reader.seat)")
    }
    guard !expires, !memory.isPartial else { return [] }
    let due = files.filter { $1.standing == .confirmed && $1.sender.session == reader.seat.session }
    if !memory.files.isSuperset(of: due.keys) { audit.fail("a shared file is not in a history") }
    return due.keys.sorted()
  }

  /// `fresh` are new readers of one session, one on each box. `old` have followed it all along.
  func checkAgreement(of fresh: [SimReader], and old: [SimReader]) {
    guard !expires, let first = fresh.first else { return }
    if fresh.contains(where: { $0.memory.numbers != first.memory.numbers }) {
      audit.fail("the boxes do not have the same messages")
    }
    let own = writes.filter { $1.key != nil && $1.sender.session == first.seat.session }
    for (slot, rivals) in Dictionary(grouping: own, by: { $1.slot! })
    where !harmedKeys.contains(slot) {
      let name = "\(rivals[0].value.topic) \(rivals[0].value.key!)"
      let value = first.values[name]
      if (fresh + old).contains(where: { $0.values[name] != value }) {
        audit.fail(
          "readers end with different values for \(slot): \((fresh + old).map { $0.values[name] })")
      }
      let confirmed = rivals.filter { $1.standing == .confirmed }
      let beaten = confirmed.reduce(into: Set<Int>()) { $0.formUnion($1.value.seen) }
      let possible = rivals.filter { !beaten.contains($0.key) }.map { $1.isRemoval ? nil : $0 }
      if !possible.contains(value), value != nil || !confirmed.isEmpty {
        audit.fail("\(slot) ends as \(value ?? -1), which a later write should have replaced")
      }
    }
  }

  private func check(_ bytes: [UInt8], topic: String, key: String?, for reader: SimReader) -> Write?
  {
    guard let write = bytes.number.flatMap({ writes[$0] }), write.topic == topic, write.key == key
    else {
      audit.fail("\(bytes.number ?? -1) is in a history, but was not to be kept so")
      return nil
    }
    if way(from: write.sender, to: reader.seat, topic: topic) == .no {
      audit.fail("kept \(bytes.number ?? -1) reached an outsider")
    }
    return write
  }

  /// A bridge from one mesh goes by where the sender sat when its box took the message.
  private func way(from sender: SimSeat, to reader: SimSeat, topic: String) -> MessageAudit.Bridging
  {
    guard sender.session != reader.session else { return .yes }
    let ways = ["red", "other"].map {
      audit.messages.bridging(
        Place(session: sender.session, mesh: try! Label($0)),
        Place(session: reader.session, mesh: .lobby), topic)
    }
    return ways[0] == ways[1] ? ways[0] : .sometimes
  }

  private func name(_ number: Int, _ id: String) {
    if exchange(&writes[number]!.id, with: id) ?? id != id { audit.fail("\(number) has two IDs") }
  }
}
