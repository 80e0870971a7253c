/// A first-in, first-out ring buffer that can also be indexed from its front.
@usableFromInline
package struct Queue<Element>: RandomAccessCollection, MutableCollection {
  /// Empty, or a power of two long.
  @usableFromInline var slots: ContiguousArray<Element?> = []
  @usableFromInline var head = 0
  @usableFromInline var length = 0

  @inlinable package init() {}

  @inlinable package var startIndex: Int { 0 }
  @inlinable package var endIndex: Int { length }

  @inlinable package subscript(position: Int) -> Element {
    get { slots[slot(position)]! }
    _modify {
      let index = slot(position)
      yield &slots[index]!
    }
  }

  @inlinable package mutating func append(_ element: Element) {
    if length == slots.count { grow() }
    length += 1
    slots[slot(length - 1)] = element
  }

  @discardableResult
  @inlinable package mutating func dequeue() -> Element? {
    guard length > 0 else { return nil }
    let element = slots[head].take()
    head = (head + 1) & (slots.count - 1)
    length -= 1
    // Give back what a burst took, but keep enough that steady traffic does not allocate.
    if length == 0 && slots.count > 1024 { self = Queue() }
    return element
  }

  @inlinable package mutating func removeAll(where unwanted: (Element) -> Bool) {
    for _ in 0..<length {
      if let element = dequeue(), !unwanted(element) { append(element) }
    }
  }

  @inlinable func slot(_ position: Int) -> Int {
    precondition(position >= 0 && position < length, "Queue index out of range")
    return (head + position) & (slots.count - 1)
  }

  @inlinable mutating func grow() {
    var larger = ContiguousArray<Element?>(repeating: nil, count: Swift.max(4, slots.count * 2))
    for position in 0..<length { larger[position] = self[position] }
    slots = larger
    head = 0
  }
}
