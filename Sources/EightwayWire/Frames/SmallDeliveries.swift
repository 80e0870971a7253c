/// Writes `deliver` frames into borrowed memory, with one check of its bounds for each. It is for
/// batches that are too small for an `Outbox` to share.
@usableFromInline
package struct SmallDeliveries {
  /// A length, a type, three integers and the batch.
  package static let largest = 5 + 3 * 10 + Outbox.smallestShared

  @usableFromInline let memory: UnsafeMutableRawBufferPointer
  @usableFromInline package var count = 0

  package init(in memory: UnsafeMutableRawBufferPointer) { self.memory = memory }

  package var bytes: UnsafeRawBufferPointer { UnsafeRawBufferPointer(rebasing: memory[..<count]) }

  @inlinable @inline(__always)
  package mutating func add(_ batch: borrowing [UInt8], number: Int, lane: Int) {
    precondition(count + 5 + 3 * 10 + batch.count <= memory.count)
    let frame = memory.baseAddress.unsafelyUnwrapped + count
    var end = frame + 4
    func put(_ byte: UInt8) {
      end.storeBytes(of: byte, as: UInt8.self)
      end += 1
    }
    put(0x61)
    forEachByte(of: lane, put)
    forEachByte(of: number, put)
    forEachByte(of: batch.count, put)
    batch.withUnsafeBytes {
      end.copyMemory(from: $0.baseAddress.unsafelyUnwrapped, byteCount: $0.count)
    }
    frame.storeBytes(of: UInt32(end - frame + batch.count - 4).bigEndian, as: UInt32.self)
    count += end - frame + batch.count
  }
}
