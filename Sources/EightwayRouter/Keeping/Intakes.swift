import EightwayWire

/// Takes every sender's writes to the store, in turns, and tells each how they went.
final class Intakes {
  private typealias Chosen = (intake: Intake, write: Intake.Write)

  /// How long a sender that comes from another box waits for its earlier messages to get here.
  private static let catchUpTime = Interval.seconds(3)
  private static let mostWrites = 4096
  /// Leaves room in a record for what is said of the batch.
  private static let largestBatch = Limits.messageBytes + 300

  let context: Context
  var services: [ServiceType: KeptService] = [:]
  /// In microseconds. It orders entries, between boxes too.
  var stamps = HybridClock(perMillisecond: 1000, highest: Archive.highestStamp)
  /// The same as other boxes last read it.
  var othersStamps = HybridClock(perMillisecond: 1000, highest: Archive.highestStamp)
  /// While it is set, nothing is taken.
  private(set) var refusal: Failure?

  private var ready = Queue<Intake>()
  private var waiting = Queue<(intake: Intake, service: KeptService, ask: Int, until: Instant)>()
  private var storing: [Chosen] = []
  /// Those in the middle of a message that are not exempt yet, oldest first, and how many are.
  private var unfinished = BoundedMap<Intake, Void>(capacity: .max)
  private var exemptCount = 0
  private var unsettled: [Intake] = []
  private var queuedBytes = 0
  private var lastSerial = 0
  private var logChanges = 0

  init(context: Context) { self.context = context }

  var hasWrites: Bool { !ready.isEmpty }
  /// Whether `advance` has something to do that no other event will bring about.
  private(set) var needsAdvance = false

  // MARK: From one intake

  func take(version: Int, in service: KeptService) -> Int {
    service.take(version: version, stamp: stamps.reading(at: context.now), now: context.now)
  }

  func nextSerial() -> Int {
    lastSerial += 1
    return lastSerial
  }

  /// Returns why it cannot be kept, if that is known at once.
  func add(_ write: Intake.Write, from intake: Intake, under policy: KeepPolicy) -> Failure? {
    if let refusal { return refusal }
    guard write.batches[0].bytes.count <= Self.largestBatch else {
      return .tooLarge("a batch", bytes: write.bytes, limit: Self.largestBatch)
    }
    guard write.bytes <= policy.largestEntry else {
      return Failure(
        .notKept, "the box keeps no message over \(policy.largestEntry) bytes (half of keep.size)")
    }
    // Senders that are here are slowed long before. This is for those that send and leave.
    guard queuedBytes < context.memory.limit else {
      return Failure(.notKept, "the box's disk is too far behind")
    }
    queuedBytes += write.bytes + 256
    intake.writes.append(write)
    enqueue(intake)
    return nil
  }

  func withdraw(from intake: Intake, where isUnwanted: (Intake.Write) -> Bool) {
    intake.writes.removeAll { write in
      if isUnwanted(write) { queuedBytes -= write.bytes + 256 }
      return isUnwanted(write)
    }
  }

  /// Holds its writes until this box has all that the others in reach had when it came. So no box
  /// gets a sender's later messages before its earlier ones.
  func catchUp(_ intake: Intake, in service: KeptService) {
    guard !exchange(&intake.isWaiting, with: true) else { return }
    (service.isAskWanted, needsAdvance) = (true, true)
    waiting.append((intake, service, service.asks + 1, context.now + Self.catchUpTime))
  }

  /// A message in pieces is confirmed only once it is whole, so a small allowance would stop it for
  /// good. A few at a time are exempt.
  func beginMessage(of intake: Intake) {
    unfinished.insert((), for: intake)
    exemptNext()
  }

  func endMessage(of intake: Intake) {
    unfinished.remove(intake)
    if exchange(&intake.isExempt, with: false) { exemptCount -= 1 }
    exemptNext()
  }

  // MARK: From the keeper

  /// `hasCaughtUp` is asked of a service and the number of an ask.
  func advance(hasCaughtUp: (KeptService, Int) -> Bool) {
    needsAdvance = false
    for intake in exchange(&unsettled, with: []) { intake.settle() }
    waiting.removeAll { intake, service, ask, until in
      guard context.now >= until || hasCaughtUp(service, ask) else { return false }
      // A box that is out of reach may have stamped its messages a little ahead of this one.
      let lead = Int(Self.catchUpTime.milliseconds) * 1000
      stamps.merge(othersStamps.reading(at: context.now) + lead, at: context.now)
      intake.isWaiting = false
      enqueue(intake)
      return true
    }
  }

  /// Queues one job's worth.
  func submit(to queue: StoreQueue) {
    var bytes = 0
    while bytes < StoreQueue.jobBytes, storing.count < Self.mostWrites, let intake = ready.dequeue()
    {
      intake.isQueued = false
      guard !intake.isWaiting, let write = dequeue(from: intake) else { continue }
      intake.storing = min(intake.storing, write.numbers.lowerBound)
      storing.append((intake, write))
      bytes += write.bytes
      enqueue(intake)
    }
    guard !storing.isEmpty else { return }
    storing.sort { $0.write.serial < $1.write.serial }
    // If the store turns out to have started a new log, each run starts with this job.
    var firstInJob: [Intake: Int] = [:]
    let writes = storing.map { intake, write in
      let number = write.numbers.upperBound
      if write.startsRun || intake.runStart?.logChanges != logChanges {
        intake.runStart = (number, logChanges)
      }
      if write.startsRun || firstInJob[intake] == nil { firstInJob[intake] = number }
      return (write, intake.runStart?.number ?? number, firstInJob[intake] ?? number)
    }
    queue.write(bytes: bytes, isUrgent: true) { [logChanges] archive throws(StoreFault) in
      let failures = try writes.map { write, first, firstInJob throws(StoreFault) in
        if write.note.kind == .receipt,
          !archive.receipts.isNews(write.batch.topic, from: write.sender)
        {
          return Failure?.none
        }
        let numbers = (
          archive.logChanges == logChanges ? first : firstInJob, write.numbers.upperBound
        )
        return try archive.append(
          Entry(write.batch, note: write.note, numbers: numbers, by: write.sender))
      }
      return (failures, archive.logChanges)
    } then: { [unowned self] result in
      switch result {
      case .success(let (failures, changes)):
        logChanges = changes
        finish(exchange(&storing, with: [])) { failures[$0] }
      case .failure(let fault): finish(exchange(&storing, with: [])) { _ in fault.failure }
      }
    }
  }

  /// Gives up all that waits for the disk, and takes no more until `resume`.
  func refuse(_ failure: Failure) {
    refusal = failure
    var all = exchange(&storing, with: [])
    for intake in exchange(&ready, with: Queue()) + waiting.map(\.intake) {
      intake.isQueued = false
      while let write = dequeue(from: intake) { all.append((intake, write)) }
    }
    finish(all) { _ in failure }
  }

  func resume() { refusal = nil }

  /// Each holds the queue that holds it.
  func removeAll() {
    unfinished = BoundedMap(capacity: .max)
    (ready, waiting, storing, unsettled) = (Queue(), Queue(), [], [])
  }

  private func dequeue(from intake: Intake) -> Intake.Write? {
    guard let write = intake.writes.dequeue() else { return nil }
    queuedBytes -= write.bytes + 256
    return write
  }

  private func enqueue(_ intake: Intake) {
    guard !intake.writes.isEmpty, !intake.isWaiting, !exchange(&intake.isQueued, with: true) else {
      return
    }
    ready.append(intake)
  }

  /// Each sender is told of failures once, and before they are confirmed.
  private func finish(_ writes: [Chosen], failure: (Int) -> Failure?) {
    var failed: [Intake: (last: Int, messages: Int, failure: Failure)] = [:]
    var intakes: [Intake] = []
    for (place, (intake, write)) in writes.enumerated() {
      let failure = failure(place)
      if exchange(&intake.storing, with: .max) != .max || failure != nil { intakes.append(intake) }
      guard let failure else { continue }
      let messages = (failed[intake]?.messages ?? 0) + write.messages
      failed[intake] = (write.numbers.upperBound, messages, failure)
    }
    for intake in intakes {
      if let (last, messages, failure) = failed.removeValue(forKey: intake) {
        intake.failed(through: last, messages: messages, failure)
      }
      intake.settle()
    }
  }

  private func exemptNext() {
    while exemptCount < max(1, context.memory.limit / 4 / context.flow.window),
      let intake = unfinished.oldest?.key
    {
      unfinished.remove(intake)
      (intake.isExempt, exemptCount) = (true, exemptCount + 1)
      unsettled.append(intake)
      needsAdvance = true
    }
  }
}
