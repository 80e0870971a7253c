/// Counts one sender's signals. After a gap it sends again those that may have been lost, and the
/// count tells which of them are repeats.
struct IncomingSignals {
  private var position = 0
  private var seen = 0
  private var firstFloor: Int?

  /// Returns whether the sender has forgotten this life, and so counts from nothing again.
  mutating func restarts(atFirstFloor floor: Int) -> Bool {
    guard let known = exchange(&firstFloor, with: floor) ?? (seen > 0 ? -1 : nil), known != floor
    else { return false }
    (position, seen) = (0, 0)
    return true
  }

  /// Returns false if some are lost for good.
  mutating func resume(at new: Int) -> Bool {
    defer { (position, seen) = (new, max(seen, new)) }
    return new <= seen
  }

  /// Counts one, and returns whether it is new.
  mutating func take() -> Bool {
    position += 1
    defer { seen = max(seen, position) }
    return position > seen
  }
}
