/// A dictionary of limited size that makes room by forgetting the entry written longest ago.
@usableFromInline
package struct BoundedMap<Key: Hashable, Value> {
  @usableFromInline typealias Entry = (value: Value, older: Key?, newer: Key?)

  @usableFromInline let capacity: Int
  @usableFromInline var entries: [Key: Entry] = [:]
  @usableFromInline var oldestKey: Key?
  @usableFromInline package var newestKey: Key?

  @inlinable package init(capacity: Int) { self.capacity = capacity }

  @inlinable package var count: Int { entries.count }

  @inlinable package subscript(key: Key) -> Value? { entries[key]?.value }

  @inlinable package var oldest: (key: Key, value: Value)? {
    guard let oldestKey, let entry = entries[oldestKey] else { return nil }
    return (oldestKey, entry.value)
  }

  /// Every entry, oldest first.
  @inlinable package var all: [(key: Key, value: Value)] {
    var (all, next) = ([(key: Key, value: Value)](), oldestKey)
    while let key = next, let entry = entries[key] {
      all.append((key, entry.value))
      next = entry.newer
    }
    return all
  }

  /// Much quicker than `all`, but the order varies from run to run.
  @inlinable package var unorderedKeys: [Key] { Array(entries.keys) }

  @inlinable package var values: [Value] { all.map(\.value) }

  /// Makes `key` the newest entry, and returns the one that had to go, if any.
  @discardableResult
  @inlinable package mutating func insert(_ value: Value, for key: Key) -> Value? {
    remove(key)
    entries[key] = (value, newestKey, nil)
    if let newestKey { entries[newestKey]?.newer = key } else { oldestKey = key }
    newestKey = key
    guard entries.count > capacity, let oldestKey else { return nil }
    return remove(oldestKey)
  }

  @discardableResult
  @inlinable package mutating func remove(_ key: Key) -> Value? {
    guard let (value, older, newer) = entries.removeValue(forKey: key) else { return nil }
    if let older { entries[older]?.newer = newer } else { oldestKey = newer }
    if let newer { entries[newer]?.older = older } else { newestKey = older }
    return value
  }
}
