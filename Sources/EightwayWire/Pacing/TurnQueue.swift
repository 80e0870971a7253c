/// Those that wait for a turn to write. One that has little goes ahead of those with bulk, which
/// still get every fourth turn.
package struct TurnQueue<Element> {
  private var small = Queue<Element>()
  private var bulk = Queue<Element>()
  private var smallTurns = 0

  package init() {}

  package var isEmpty: Bool { small.isEmpty && bulk.isEmpty }
  package var count: Int { small.count + bulk.count }
  package var hasSmall: Bool { !small.isEmpty }

  package mutating func append(_ element: Element, isSmall: Bool) {
    if isSmall { small.append(element) } else { bulk.append(element) }
  }

  package mutating func next() -> Element? {
    guard !small.isEmpty, smallTurns < 3 || bulk.isEmpty else {
      smallTurns = 0
      return bulk.dequeue()
    }
    if !bulk.isEmpty { smallTurns += 1 }
    return small.dequeue()
  }

  package mutating func removeAll(where unwanted: (Element) -> Bool) {
    small.removeAll(where: unwanted)
    bulk.removeAll(where: unwanted)
  }
}
