import EightwayWire

/// When each of some things is next due, as a binary heap. It calls nothing: its owner reports
/// `next`, and takes what is due when that time comes.
struct Deadlines<Key: Hashable> {
  private var heap: [(due: Instant, key: Key)] = []
  private var positions: [Key: Int] = [:]

  var next: Instant { heap.first?.due ?? .never }

  func contains(_ key: Key) -> Bool { positions[key] != nil }

  subscript(key: Key) -> Instant { positions[key].map { heap[$0].due } ?? .never }

  mutating func set(_ key: Key, to due: Instant) {
    let position = positions[key] ?? heap.count
    if position == heap.count { heap.append((due, key)) }
    place((due, key), near: position)
  }

  mutating func cancel(_ key: Key) {
    guard let position = positions.removeValue(forKey: key) else { return }
    let last = heap.removeLast()
    if position < heap.count { place(last, near: position) }
  }

  mutating func takeDue(at now: Instant) -> Key? {
    guard let first = heap.first, first.due <= now else { return nil }
    cancel(first.key)
    return first.key
  }

  /// Moves a hole up or down from `start` until `entry` fits it.
  private mutating func place(_ entry: (due: Instant, key: Key), near start: Int) {
    var hole = start
    while let other = misplaced(beside: hole, by: entry.due) {
      heap[hole] = heap[other]
      positions[heap[hole].key] = hole
      hole = other
    }
    heap[hole] = entry
    positions[entry.key] = hole
  }

  private func misplaced(beside hole: Int, by due: Instant) -> Int? {
    if hole > 0, due < heap[(hole - 1) / 2].due { return (hole - 1) / 2 }
    var child = 2 * hole + 1
    if child + 1 < heap.count, heap[child + 1].due < heap[child].due { child += 1 }
    return child < heap.count && heap[child].due < due ? child : nil
  }
}

/// An object that is equal only to itself, so that it can be a key.
package protocol IdentityHashable: AnyObject, Hashable {}

extension IdentityHashable {
  package static func == (lhs: Self, rhs: Self) -> Bool { lhs === rhs }
  package func hash(into hasher: inout Hasher) { hasher.combine(ObjectIdentifier(self)) }
}
