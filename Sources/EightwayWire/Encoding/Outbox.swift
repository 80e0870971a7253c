/// The frames for one connection that have gathered during one turn of the loop.
///
/// Headers are written in place. A batch is held by reference, so fanning out does not copy it.
package struct Outbox: Sendable {
  /// Below this, copying is cheaper than counting references.
  package static let smallestShared = 256
  /// An idle connection keeps no more than this.
  private static let keptCapacity = 4096

  var bytes: [UInt8] = []
  /// Each goes out after the first `position` of `bytes`.
  private var shared: [(position: Int, bytes: [UInt8])] = []
  private var sharedCount = 0
  private var drained = 0
  private var isBorrowed = false

  package init() {}
  package init(capacity: Int) { bytes.reserveCapacity(capacity) }

  /// The size in bytes.
  package var count: Int { bytes.count + sharedCount - drained }
  /// Whether the contents lie in one piece.
  package var isContiguous: Bool { shared.isEmpty }
  package var isEmpty: Bool { bytes.isEmpty }

  package mutating func append(_ raw: UnsafeRawBufferPointer) { bytes.append(contentsOf: raw) }

  /// Memory that is freed and taken again at each write costs a page fault for every 4 KiB.
  package mutating func append(_ raw: UnsafeRawBufferPointer, borrowingFrom pool: BufferPool) {
    if bytes.count + raw.count > max(bytes.capacity, Self.keptCapacity) {
      let old = exchange(&bytes, with: pool.take(2 * (bytes.count + raw.count)))
      bytes += old
      pool.give(old)
      isBorrowed = true
    }
    append(raw)
  }

  /// After each write.
  package mutating func giveBack(to pool: BufferPool) {
    guard isBorrowed, isEmpty else { return }
    pool.give(exchange(&bytes, with: []))
    isBorrowed = false
  }

  package mutating func takeBytes() -> [UInt8] {
    shared.isEmpty && drained == 0 ? exchange(&bytes, with: []) : copyBytes()
  }

  /// Likewise empties it, but it keeps its buffer.
  mutating func copyBytes() -> [UInt8] {
    var all: [UInt8] = []
    all.reserveCapacity(count)
    drain { all += $0 }
    return all
  }

  /// Passes the contents to `body` piece by piece, in order, and empties the outbox.
  package mutating func drain(_ body: (UnsafeRawBufferPointer) -> Void) {
    drain(atMost: .max, body)
  }

  /// Likewise, but leaves whatever is past `limit` for the next time.
  package mutating func drain(atMost limit: Int, _ body: (UnsafeRawBufferPointer) -> Void) {
    if shared.isEmpty, drained == 0, bytes.count <= limit {
      bytes.withUnsafeBytes(body)
      return bytes.removeAll(keepingCapacity: keepsBuffer)
    }
    let wanted = drained..<drained + min(limit, count)
    var offset = 0
    func pass(_ piece: UnsafeRawBufferPointer) {
      let part = wanted.clamped(to: offset..<offset + piece.count)
      if !part.isEmpty {
        body(
          UnsafeRawBufferPointer(
            rebasing: piece[part.lowerBound - offset..<part.upperBound - offset]))
      }
      offset += piece.count
    }
    bytes.withUnsafeBytes { inline in
      var done = 0
      for piece in shared {
        guard offset < wanted.upperBound else { return }
        pass(UnsafeRawBufferPointer(rebasing: inline[done..<piece.position]))
        piece.bytes.withUnsafeBytes(pass)
        done = piece.position
      }
      pass(UnsafeRawBufferPointer(rebasing: inline[done...]))
    }
    drained = wanted.upperBound
    guard count == 0 else { return }
    bytes.removeAll(keepingCapacity: keepsBuffer)
    if sharedCount > 0 { shared.removeAll(keepingCapacity: shared.capacity <= 64) }
    (sharedCount, drained) = (0, 0)
  }

  private var keepsBuffer: Bool { isBorrowed || bytes.capacity <= Self.keptCapacity }

  /// Writes `length:u32 type:u8`, then the fields, then `ending` as a last `bytes` field.
  @inline(__always)
  mutating func frame(_ type: UInt8, ending: [UInt8]? = nil, _ fields: (inout [UInt8]) -> Void) {
    let start = bytes.count
    for _ in 0..<4 { bytes.append(0) }
    bytes.append(type)
    fields(&bytes)
    var sharedLength = 0
    if let ending {
      bytes.append(integer: ending.count)
      if ending.count < Self.smallestShared {
        bytes.append(contentsOf: ending)
      } else {
        shared.append((bytes.count, ending))
        sharedLength = ending.count
        sharedCount += ending.count
      }
    }
    let length = UInt32(bytes.count - start - 4 + sharedLength)
    bytes.withUnsafeMutableBytes {
      $0.storeBytes(of: length.bigEndian, toByteOffset: start, as: UInt32.self)
    }
  }
}
