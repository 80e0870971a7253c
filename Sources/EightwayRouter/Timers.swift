import EightwayWire

/// An action that can be scheduled. Whoever owns one cancels it before going away.
final class Timer {
  fileprivate var due = Instant.never
  fileprivate var position: Int?
  fileprivate let action: () -> Void

  init(action: @escaping () -> Void) { self.action = action }

  var isSet: Bool { position != nil }
}

/// A binary heap of timers. Each knows its place, so moving or cancelling one leaves nothing behind.
final class Timers {
  private var heap: [Timer] = []

  var next: Instant { heap.first?.due ?? .never }

  func set(_ timer: Timer, to due: Instant) {
    timer.due = due
    if timer.position == nil {
      timer.position = heap.count
      heap.append(timer)
    }
    settle(timer)
  }

  func cancel(_ timer: Timer) {
    guard let position = timer.position else { return }
    swap(position, heap.count - 1)
    heap.removeLast().position = nil
    if position < heap.count { settle(heap[position]) }
  }

  func fire(through now: Instant) {
    while let timer = heap.first, timer.due <= now {
      cancel(timer)
      timer.action()
    }
  }

  private func settle(_ timer: Timer) {
    while let position = timer.position {
      let parent = (position - 1) / 2
      var child = 2 * position + 1
      if child + 1 < heap.count, heap[child + 1].due < heap[child].due { child += 1 }
      if timer.due < heap[parent].due {
        swap(position, parent)
      } else if child < heap.count, heap[child].due < timer.due {
        swap(position, child)
      } else {
        return
      }
    }
  }

  private func swap(_ first: Int, _ second: Int) {
    heap.swapAt(first, second)
    heap[first].position = first
    heap[second].position = second
  }
}
