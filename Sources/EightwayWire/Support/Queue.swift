/// A first-in, first-out ring buffer that can also be indexed from its front.
///
/// An array of optionals would do, but reading one field of an element would then copy all of it.
@usableFromInline
package struct Queue<Element>: RandomAccessCollection, MutableCollection {
  /// Its header says which of its slots are in use.
  @usableFromInline
  final class Storage: ManagedBuffer<(head: Int, count: Int, mask: Int), Element> {
    @inlinable func address(_ position: Int) -> UnsafeMutablePointer<Element> {
      withUnsafeMutablePointers { $1 + (($0.pointee.head &+ position) & $0.pointee.mask) }
    }

    @inlinable deinit {
      for position in 0..<header.count { address(position).deinitialize(count: 1) }
    }
  }

  @usableFromInline var storage: Storage?
  /// As in the storage, but known without a look there.
  @usableFromInline var length = 0

  @inlinable package init() {}

  @inlinable package var startIndex: Int { 0 }
  @inlinable package var endIndex: Int { length }
  @inlinable package var count: Int { length }
  @inlinable package var isEmpty: Bool { length == 0 }

  @inlinable package subscript(position: Int) -> Element {
    unsafeAddress { UnsafePointer(address(position)) }
    unsafeMutableAddress {
      makeUnique()
      return address(position)
    }
  }

  @inlinable package mutating func append(_ element: consuming Element) {
    if length == capacity { reallocate(capacity: Swift.max(4, 2 * length)) } else { makeUnique() }
    length += 1
    address(length - 1).initialize(to: element)
    storage?.header.count = length
  }

  @discardableResult
  @inlinable package mutating func dequeue() -> Element? {
    guard length > 0 else { return nil }
    makeUnique()
    let element = address(0).move()
    length -= 1
    storage?.header.head &+= 1
    storage?.header.count = length
    // Give back what a burst took, but keep enough that steady traffic does not allocate.
    if length == 0 && capacity > 1024 { storage = nil }
    return element
  }

  @inlinable package mutating func removeAll(where unwanted: (Element) -> Bool) {
    for _ in 0..<length {
      if let element = dequeue(), !unwanted(element) { append(element) }
    }
  }

  /// Zero, or a power of two.
  @inlinable var capacity: Int { (storage?.header.mask ?? -1) + 1 }

  @inlinable func address(_ position: Int) -> UnsafeMutablePointer<Element> {
    precondition(position >= 0 && position < length, "Queue index out of range")
    return storage.unsafelyUnwrapped.address(position)
  }

  @inlinable mutating func makeUnique() {
    if !isKnownUniquelyReferenced(&storage), storage != nil { reallocate(capacity: capacity) }
  }

  @inlinable mutating func reallocate(capacity: Int) {
    let new = unsafeDowncast(
      Storage.create(minimumCapacity: capacity) { [length] _ in (0, length, capacity - 1) },
      to: Storage.self)
    let isOwn = isKnownUniquelyReferenced(&storage)
    for position in 0..<length {
      let old = address(position)
      new.address(position).initialize(to: isOwn ? old.move() : old.pointee)
    }
    if isOwn { storage?.header.count = 0 }
    storage = new
  }
}

extension Queue: @unchecked Sendable where Element: Sendable {}
