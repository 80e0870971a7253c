import EightwayWire

/// Those that have something to write at the end of this turn. Each adds itself, and the router
/// takes them out.
final class FlushQueue<Element> {
  private var queue = Queue<Element>()

  var isEmpty: Bool { queue.isEmpty }

  func add(_ element: Element) { queue.append(element) }
  func next() -> Element? { queue.dequeue() }
  func removeAll() { queue = Queue() }
}
