import EightwayWire

/// Fills one page of history with the records of rows, for a reader or for another box.
struct PageWriter {
  /// The most rows that are looked at for one page.
  private static let mostRows = 4096
  /// And the most bytes of unwanted ones, which may have had to be read to tell.
  private static let mostSkipped = 4 << 20

  private(set) var bookmark: Bookmark
  /// Every row up to this one is in the page, or was not wanted.
  private var last = EntryID(log: 0, stamp: 0)
  /// Whether the rows ran out before the room did.
  private(set) var isComplete = false
  private var entries = Outbox()

  /// `date` gives the time of a row whose first box knew none.
  init(
    _ sources: [RowMerge.Source], from bookmark: Bookmark, budget: Int, in archive: Archive,
    isWanted: (Row) throws(StoreFault) -> Bool = { _ in true }, date: ((Row) -> Int)? = nil,
    hidden: (Row) throws(StoreFault) -> [Int] = { _ in [] }
  ) throws(StoreFault) {
    self.bookmark = bookmark
    var rows = RowMerge(sources, in: archive.storage)
    var skipped = 0
    for _ in 0..<Self.mostRows {
      guard skipped < Self.mostSkipped else { return }
      guard let row = try rows.next() else {
        isComplete = true
        return
      }
      if try isWanted(row) {
        guard entries.count < budget else { return }
        var record = try archive.record(of: row)
        if record.count > budget { archive.largeRecords.insert(record, for: row.id) }
        if let date { Entry.date(&record, to: date(row)) }
        guard add(record, of: row.id, hiding: try hidden(row), budget: budget) else { return }
      } else if !row.isFile {
        skipped += row.cost
      }
      last = row.id
    }
  }

  /// The stamp up to which the page covers a log that has this `head`.
  func reach(in log: LogID, head: Int) -> Int {
    isComplete ? head : min(head, log > last.log ? last.stamp - 1 : last.stamp)
  }

  mutating func bytes(between first: [HistoryFrame], and last: [HistoryFrame]) -> [UInt8] {
    var head = Outbox()
    for frame in first { frame.encode(to: &head) }
    for frame in last { frame.encode(to: &entries) }
    return head.isEmpty ? entries.takeBytes() : head.takeBytes() + entries.takeBytes()
  }

  /// Returns whether all of it is in now.
  private mutating func add(_ record: [UInt8], of id: EntryID, hiding hidden: [Int], budget: Int)
    -> Bool
  {
    let room = budget - entries.count
    let offset = bookmark.id == id && bookmark.offset < record.count ? bookmark.offset : 0
    let isWhole = offset == 0 && record.count <= budget
    guard !isWhole || record.count <= room else { return false }
    if !hidden.isEmpty { HistoryFrame.hide(hidden).encode(to: &entries) }
    if isWhole {
      HistoryFrame.entry(record: record).encode(to: &entries)
      return true
    }
    let piece = Piece(of: record, at: offset, count: room)
    HistoryFrame.part(id, piece).encode(to: &entries)
    bookmark = piece.isLast ? .none : Bookmark(id: id, offset: piece.end)
    return piece.isLast
  }
}

extension HistoryFrame {
  /// As many frames as they take.
  static func positions(_ positions: Positions) -> [HistoryFrame] {
    guard positions.count > Limits.logs else { return [.position(positions)] }
    let all = positions.sorted { $0.key < $1.key }
    return stride(from: 0, to: all.count, by: Limits.logs).map {
      .position(Positions(uniqueKeysWithValues: all[$0...].prefix(Limits.logs).map { ($0, $1) }))
    }
  }
}
