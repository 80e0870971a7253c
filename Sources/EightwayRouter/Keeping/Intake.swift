import EightwayWire

/// Picks out what is to be kept of one life's batches, and holds back their confirmation until it
/// is on the disk. It outlasts connections, so what the sender states again is not stored again.
final class Intake: IdentityHashable {
  /// One entry to be: a batch, or the pieces of one message.
  final class Write: Sendable {
    let batches: [Batch]
    let numbers: ClosedRange<Int>
    let note: Note
    let sender: MemberRecord
    /// Some earlier batch may be kept elsewhere and not here.
    let startsRun: Bool
    /// Its place among all senders' writes.
    let serial: Int

    init(
      batches: [Batch], through number: Int, note: Note, sender: MemberRecord, startsRun: Bool,
      serial: Int
    ) {
      (self.batches, numbers) = (batches, number - batches.count + 1...number)
      (self.note, self.sender, self.startsRun, self.serial) = (note, sender, startsRun, serial)
    }

    var bytes: Int { batches.reduce(0) { $0 + $1.bytes.count } }
    var messages: Int { note.kind == .receipt ? 0 : batches.reduce(0) { $0 + $1.count } }

    var batch: Batch {
      guard batches[0].kind == .pieces else { return batches[0] }
      var (parts, whole) = (Reassembly(), Batch(topic: batches[0].topic))
      for batch in batches {
        batch.forEachMessage {
          Piece($0).flatMap { parts.add($0) }?.withUnsafeBytes { whole.append($0) }
        }
      }
      return whole
    }
  }

  /// It holds this in turn, until it is closed.
  private(set) var origin: LocalOrigin?
  var writes = Queue<Write>()
  /// The first batch of those that the store has in hand.
  var storing = Int.max
  /// The first batch of the run that this box's log has whole, if `Archive.logChanges` is still so.
  var runStart: (number: Int, logChanges: Int)?
  var isQueued = false
  /// Whether it waits for what its sender has left at other boxes.
  var isWaiting = false
  /// Whether its sender may use the whole window even in a shortage, to finish a message.
  var isExempt = false

  private let service: ServiceType
  private let intakes: Intakes
  /// The newest batch that has been looked at, and the newest that the store has failed to take.
  private var last = 0
  private var lastFailed = 0
  private var startsRun = false
  private var isRestating = false
  /// The message that is coming in pieces. None of them is confirmed before the last is stored.
  private var pieces: (batches: [Batch], first: Int, end: Int, total: Int)?

  init(for service: ServiceType, among intakes: Intakes) {
    (self.service, self.intakes) = (service, intakes)
  }

  /// The lowest number that may not be confirmed yet.
  var barrier: Int { min(storing, writes.first?.numbers.lowerBound ?? .max, pieces?.first ?? .max) }

  func attach(to origin: LocalOrigin) {
    (self.origin, origin.intake, isRestating) = (origin, self, true)
  }

  func detach() {
    if let pieces { last = pieces.first - 1 }
    origin = nil
    dropPieces()
  }

  func take(_ batch: Batch, number: Int, to audience: Audience, note: Note?) {
    // The sender may not have heard that these failed.
    if exchange(&isRestating, with: false), number <= exchange(&lastFailed, with: 0) {
      intakes.withdraw(from: self) { $0.numbers.lowerBound >= number }
      (last, startsRun) = (number - 1, true)
    }
    guard number > last, let sender = origin?.slot?.record else { return }
    let kept = intakes.services[service]
    if exchange(&last, with: number) + 1 < number, let kept {
      startsRun = true
      intakes.catchUp(self, in: kept)
    }
    let isContent = batch.kind == .messages || batch.kind == .pieces
    guard isContent, var note = note ?? (audience == .everyone ? .messages : nil) else {
      return dropPieces()
    }
    guard let kept, Self.refusal(of: batch, note, from: sender, by: kept.policy) == nil else {
      guard note.kind != .messages, note.kind != .receipt else { return dropPieces() }
      let failure = kept.flatMap { Self.refusal(of: batch, note, from: sender, by: $0.policy) }
      report(batch.count, failure ?? .unkept(service))
      return dropPieces()
    }
    guard let batches = complete(batch, number: number) else { return }
    if note.kind.isKeyed { note.version = intakes.take(version: note.version, in: kept) }
    let write = Write(
      batches: batches, through: number, note: note, sender: sender,
      startsRun: exchange(&startsRun, with: false), serial: intakes.nextSerial())
    guard let failure = intakes.add(write, from: self, under: kept.policy) else { return }
    (startsRun, lastFailed) = (true, number)
    report(write.messages, failure)
  }

  /// For writes up to that batch, which it had been holding back.
  func failed(through number: Int, messages: Int, _ failure: Failure) {
    (lastFailed, runStart) = (max(lastFailed, number), nil)
    report(messages, failure)
  }

  /// After its barrier or its allowance may have changed.
  func settle() {
    origin?.log.barrier = barrier
    origin?.settle()
  }

  private func report(_ count: Int, _ failure: Failure) {
    intakes.context.drop(count, because: .notKept)
    guard count > 0, let slot = origin?.slot, slot.client.peer.features.contains(.keeping) else {
      return
    }
    slot.send { .store(.unkept(slot: $0, count: count, failure)) }
  }

  private static func refusal(
    of batch: Batch, _ note: Note, from sender: MemberRecord, by policy: KeepPolicy
  ) -> Failure? {
    if sender.session.name.isReserved { return .privateSession }
    if [.file, .forgotten, .unknown].contains(note.kind)
      || note.kind != .messages && batch.count > 1
    {
      return Failure(.unsupported, "the box does not know that kind of write")
    }
    guard note.kind == .receipt else {
      return policy.topics.allows(batch.topic) ? nil : .unkept(batch.topic)
    }
    // Or it would be a way round the policy's topics.
    let isBare =
      batch.kind == .messages && batch.message(at: batch.start).isEmpty && note.key.isEmpty
      && batch.topic.text.utf8.count == 52 && batch.topic.text.hasSuffix("-1-0")
    return isBare ? nil : Failure(.unsupported, "a receipt is empty, and names a shared file")
  }

  /// The batches of one entry, once it has them all.
  private func complete(_ batch: Batch, number: Int) -> [Batch]? {
    guard batch.kind == .pieces else {
      dropPieces()
      return [batch]
    }
    let message = batch.message(at: batch.start)
    let piece = message.endIndex == batch.bytes.count ? message.withUnsafeBytes(Piece.init) : nil
    if let piece, piece.offset == 0 {
      if pieces == nil { intakes.beginMessage(of: self) }
      pieces = ([], number, 0, piece.total)
    }
    guard let piece, piece.offset == pieces?.end, piece.total == pieces?.total else {
      // Its first piece was confirmed, so another box has stored it.
      startsRun = true
      dropPieces()
      return nil
    }
    pieces?.batches.append(batch)
    pieces?.end = piece.end
    guard piece.isLast else { return nil }
    defer { dropPieces() }
    return pieces?.batches
  }

  private func dropPieces() { if pieces.take() != nil { intakes.endMessage(of: self) } }
}

extension Failure {
  static func unkept(_ topic: Topic) -> Failure {
    Failure(.notKept, "the box does not keep the topic \(topic.text.quoted)")
  }

  static func unkept(_ service: ServiceType) -> Failure {
    Failure(
      .notKept, "this relay does not keep \(service); a box needs `keep` in its config for that")
  }
}
