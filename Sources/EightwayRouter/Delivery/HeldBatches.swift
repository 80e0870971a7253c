import EightwayWire

/// What a sender had unconfirmed here when it joined again. It states every batch anew, but need
/// not carry these over its path a second time.
struct HeldBatches {
  private var entries = Queue<ReplayLog.Entry>()
  private(set) var heldBytes = 0

  init() {}

  /// From a sender that may have been part of the way through stating the `earlier` ones.
  init(_ log: ReplayLog, before earlier: HeldBatches) {
    if earlier.numbers.map({ $0.lowerBound == log.last + 1 }) ?? true {
      for index in 0..<log.count { append(log[index]) }
    }
    for entry in earlier.entries { append(entry) }
  }

  var numbers: ClosedRange<Int>? {
    entries.first.map { $0.number...entries[entries.count - 1].number }
  }

  /// Forgets all up to that number, and returns the one that has it.
  mutating func take(_ number: Int) -> ReplayLog.Entry? {
    while let first = entries.first, first.number <= number {
      _ = entries.dequeue()
      heldBytes -= first.heldBytes
      if first.number == number { return first }
    }
    return nil
  }

  private mutating func append(_ entry: ReplayLog.Entry) {
    entries.append(entry)
    heldBytes += entry.heldBytes
  }
}
