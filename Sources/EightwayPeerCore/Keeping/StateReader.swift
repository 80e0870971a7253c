import EightwayWire

/// The keys of one topic, kept up to date whether or not the app is looking.
package final class StateReader: HistoryReader, @unchecked Sendable {
  /// Keys are equal only if their bytes are, which is not so of Swift's strings.
  package struct Key: Hashable, Comparable {
    package let text: String

    package init(_ text: String) { self.text = text }

    package static func == (lhs: Key, rhs: Key) -> Bool {
      lhs.text.utf8.elementsEqual(rhs.text.utf8)
    }

    package static func < (lhs: Key, rhs: Key) -> Bool {
      lhs.text.utf8.lexicographicallyPrecedes(rhs.text.utf8)
    }
  }

  package private(set) var values: [Key: KeptEntry] = [:]
  /// Whether it has caught up for the first time.
  package private(set) var isReady = false

  /// The latest write to each key that has changed since the app last looked, or nil if its value
  /// has expired. So an app that never looks costs no more than the map.
  private var changes = BoundedMap<Key, KeptEntry?>(capacity: .max)
  /// The values that the app has been given and that still stand.
  private var reported: Set<Key> = []
  /// All keys are read again after a gap, since a removal may have been in it.
  private var fresh: [Key: KeptEntry]? = [:]

  package init(of topic: Topic) {
    var query = Query()
    (query.kinds, query.topics) = (.state, .topics([topic]))
    super.init(query)
  }

  /// The entry is nil for a key that is gone with no removal to show for it.
  package func nextChange() throws(Failure) -> (key: String, entry: KeptEntry?)? {
    guard let (key, entry) = changes.oldest else {
      if let failure { throw failure }
      return nil
    }
    changes.remove(key)
    if values[key] == nil { reported.remove(key) } else { reported.insert(key) }
    return (key.text, entry)
  }

  override func handle(_ answer: StoreAnswer) throws(Failure) {
    try super.handle(answer)
    while let item = try next() {
      switch item {
      case .message(let kept, _, _) where kept.entry.note.kind.isKeyed:
        let (key, isValue) = (Key(kept.entry.note.key), kept.entry.note.kind == .value)
        if fresh == nil { change(key, by: kept) } else { fresh?[key] = isValue ? kept : nil }
      case .message: break
      case .gap:
        fresh = [:]
        startOver()
      case .caughtUp:
        let new = fresh.take() ?? values
        for key in values.keys.sorted() where new[key] == nil { change(key, by: nil) }
        for (key, kept) in new.sorted(by: { $0.value.entry.id < $1.value.entry.id }) {
          change(key, by: kept)
        }
        isReady = true
      }
    }
  }

  private func change(_ key: Key, by kept: KeptEntry?) {
    let new = kept?.entry.note.kind == .value ? kept : nil
    let old = exchange(&values[key], with: new)
    // One write may be in two logs, and is sent again by a box that was behind.
    guard old?.entry.sender != new?.entry.sender || old?.entry.number != new?.entry.number else {
      return
    }
    if new == nil, !reported.contains(key) {
      changes.remove(key)
    } else {
      changes.insert(kept, for: key)
    }
  }
}
