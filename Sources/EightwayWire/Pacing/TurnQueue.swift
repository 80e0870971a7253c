/// Those that wait for a turn to write. One that has little goes ahead of those with bulk, which
/// still get every fourth turn.
@usableFromInline
package struct TurnQueue<Element> {
  @usableFromInline var small = Queue<Element>()
  @usableFromInline var bulk = Queue<Element>()
  @usableFromInline var smallTurns = 0

  @inlinable package init() {}

  @inlinable package var isEmpty: Bool { small.isEmpty && bulk.isEmpty }
  @inlinable package var count: Int { small.count + bulk.count }
  @inlinable package var hasSmall: Bool { !small.isEmpty }

  @inlinable package mutating func append(_ element: Element, isSmall: Bool) {
    if isSmall { small.append(element) } else { bulk.append(element) }
  }

  @inlinable package mutating func next() -> Element? {
    guard !small.isEmpty, smallTurns < 3 || bulk.isEmpty else {
      smallTurns = 0
      return bulk.dequeue()
    }
    if !bulk.isEmpty { smallTurns += 1 }
    return small.dequeue()
  }

  @inlinable package mutating func removeAll(where unwanted: (Element) -> Bool) {
    small.removeAll(where: unwanted)
    bulk.removeAll(where: unwanted)
  }
}
