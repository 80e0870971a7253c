/// A dictionary of limited size that makes room by forgetting the entry written longest ago.
package struct BoundedMap<Key: Hashable, Value> {
  private struct Node {
    var value: Value
    var older: Key?
    var newer: Key?
  }

  private let capacity: Int
  private var nodes: [Key: Node] = [:]
  private var oldestKey: Key?
  package private(set) var newestKey: Key?

  package init(capacity: Int) { self.capacity = capacity }

  package var count: Int { nodes.count }

  package subscript(key: Key) -> Value? { nodes[key]?.value }

  package var oldest: (key: Key, value: Value)? {
    oldestKey.flatMap { key in nodes[key].map { (key, $0.value) } }
  }

  /// Every entry, oldest first.
  package var all: [(key: Key, value: Value)] {
    guard let oldestKey else { return [] }
    return sequence(first: oldestKey) { nodes[$0]?.newer }.compactMap { key in
      nodes[key].map { (key, $0.value) }
    }
  }

  package var values: [Value] { all.map(\.value) }

  /// Makes `key` the newest entry, and returns the one that had to go, if any.
  @discardableResult
  package mutating func insert(_ value: Value, for key: Key) -> Value? {
    remove(key)
    nodes[key] = Node(value: value, older: newestKey)
    if let newestKey { nodes[newestKey]?.newer = key } else { oldestKey = key }
    newestKey = key
    guard nodes.count > capacity, let oldestKey else { return nil }
    return remove(oldestKey)
  }

  @discardableResult
  package mutating func remove(_ key: Key) -> Value? {
    guard let node = nodes.removeValue(forKey: key) else { return nil }
    if let older = node.older { nodes[older]?.newer = node.newer } else { oldestKey = node.newer }
    if let newer = node.newer { nodes[newer]?.older = node.older } else { newestKey = node.older }
    return node.value
  }
}
