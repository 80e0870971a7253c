/// Byte arrays that have served and may serve again, so that steady traffic allocates nothing.
/// One that is given back while still shared is safe: it is copied on its next write.
package final class BufferPool {
  /// Larger arrays are rare enough to allocate.
  private static let largest = 512 << 10
  private static let smallest = 64

  /// The most that it keeps.
  package var limit = 8 << 20
  /// By size, four to each doubling.
  private var shelves = [[[UInt8]]](repeating: [], count: 56)
  private var held = 0

  package init() {}

  /// How much room `take` asks for.
  package static func size(for count: Int) -> Int {
    guard count <= largest else { return count }
    let shelf = count <= smallest ? 0 : shelf(count - 1) + 1
    return (4 + shelf & 3) << (shelf >> 2 + 4)
  }

  /// Empty, with room for `count` bytes.
  func take(_ count: Int) -> [UInt8] {
    var (array, size) = ([UInt8](), Self.size(for: count))
    if count <= Self.largest, let spare = shelves[Self.shelf(size)].popLast() {
      array = consume spare
      held -= array.capacity
      array.removeAll(keepingCapacity: true)
    }
    array.reserveCapacity(size)
    return array
  }

  package func give(_ array: [UInt8]) {
    guard (Self.smallest..<Self.largest + 4096).contains(array.capacity) else { return }
    // The traffic has changed, and these sizes are no longer asked for.
    if held > limit { (shelves, held) = (shelves.map { _ in [] }, 0) }
    shelves[Self.shelf(array.capacity)].append(array)
    held += array.capacity
  }

  private static func shelf(_ size: Int) -> Int {
    let shift = Int.bitWidth - size.leadingZeroBitCount - 3
    return (shift - 4) * 4 + (size >> shift) & 3
  }
}
