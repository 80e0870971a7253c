import EightwayWire

/// The rows of some scans, in the order of their IDs. A scan is begun only when its turn may have
/// come, and reads further ahead the longer it goes on.
struct RowMerge {
  final class Source {
    fileprivate let log: LogID
    fileprivate let index: Row.Index
    /// The last stamp that has been read, and the last that is wanted.
    fileprivate var stamp: Int
    fileprivate let through: Int?
    /// With the next last.
    fileprivate var rows: [Row] = []
    fileprivate var step = 8
    fileprivate var isExhausted = false

    init(_ log: LogID, by index: Row.Index, past stamp: Int, through: Int? = nil) {
      (self.log, self.index, self.stamp, self.through) = (log, index, stamp, through)
    }
  }

  private let storage: any Storage
  private let isAscending: Bool
  /// With the next last, each under the first ID that it could give.
  private var sources: [(next: EntryID, source: Source)] = []

  init(_ sources: [Source], isAscending: Bool = true, in storage: any Storage) {
    (self.storage, self.isAscending) = (storage, isAscending)
    self.sources = sources.map { (next(of: $0), $0) }.sorted { precedes($1.next, $0.next) }
  }

  mutating func next() throws(StoreFault) -> Row? {
    while let source = sources.popLast()?.source {
      let row = source.rows.popLast()
      if row == nil { try refill(source) }
      if !source.rows.isEmpty || !source.isExhausted {
        let next = next(of: source)
        sources.insert(
          (next, source), at: sources.firstIndex(ofSorted: { precedes($0.next, next) }))
      }
      if let row { return row }
    }
    return nil
  }

  private func refill(_ source: Source) throws(StoreFault) {
    var rows = try storage.scan(
      source.log, by: source.index, past: source.stamp, isAscending: isAscending, limit: source.step
    )
    if let through = source.through { rows.removeAll { $0.id.stamp > through } }
    source.isExhausted = rows.count < source.step
    (source.stamp, source.step) = (rows.last?.id.stamp ?? source.stamp, min(128, 2 * source.step))
    rows.reverse()
    source.rows = rows
  }

  private func next(of source: Source) -> EntryID {
    source.rows.last?.id ?? EntryID(log: source.log, stamp: source.stamp + (isAscending ? 1 : -1))
  }

  private func precedes(_ first: EntryID, _ second: EntryID) -> Bool {
    isAscending ? first < second : first > second
  }
}
