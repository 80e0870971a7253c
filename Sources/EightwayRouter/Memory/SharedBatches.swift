/// The large batches that wait on a service's connections. Many connections hold one copy, so it
/// is counted once.
struct SharedBatches {
  /// A smaller one is counted for each connection, which is cheaper than looking it up.
  static let smallest = 4 << 10

  private var holders: [UnsafeRawPointer?: Int] = [:]

  /// Returns how many bytes are now held that were not before.
  mutating func hold(_ batch: [UInt8]) -> Int {
    let key = Self.key(batch)
    holders[key, default: 0] += 1
    return holders[key] == 1 ? batch.count : 0
  }

  /// Returns how many bytes that frees.
  mutating func release(_ batch: [UInt8]) -> Int {
    let key = Self.key(batch)
    holders[key, default: 1] -= 1
    guard holders[key] == 0 else { return 0 }
    holders[key] = nil
    return batch.count
  }

  /// One holder's part of it.
  func part(of batch: [UInt8]) -> Int { batch.count / (holders[Self.key(batch)] ?? 1) }

  /// The address is only compared. Each holder keeps the array, so no other can have it.
  private static func key(_ batch: [UInt8]) -> UnsafeRawPointer? {
    batch.withUnsafeBytes(\.baseAddress)
  }
}
