import EightwayWire

/// One stream of history. What has come stays packed until the app reads it, and only then moves
/// the cursor. So on any box, asking again from the cursor leaves no hole and no repeat.
package class HistoryReader: StoreTask, @unchecked Sendable {
  package enum Item: Sendable {
    /// One of the entry's messages, with its place there.
    case message(KeptEntry, index: Int, bytes: ArraySlice<UInt8>)
    /// Some of what would have come next has expired.
    case gap
    case caughtUp
  }

  package private(set) var cursor: Cursor
  package private(set) var itemCount = 0

  private let query: Query
  private var chunks = Queue<[UInt8]>()
  private var buffered = 0
  private var frameReader = FrameReader()
  private var frames = Queue<HistoryFrame>()
  private var partial = PartialRecord()
  /// The entry that is being read, and where its next message is.
  private var current: (entry: KeptEntry, index: Int, offset: Int)?
  /// The messages to pass over in the next frame's record, and in the present one.
  private var hidden = (next: Set<Int>(), current: Set<Int>())
  private var isCaughtUp = false
  private var isAfterGap = false

  package init(_ query: Query, after cursor: Cursor = Cursor()) {
    (self.query, self.cursor) = (query, cursor)
  }

  /// Nil if nothing more has come. What came before a failure is still given.
  package func next() throws(Failure) -> Item? {
    do {
      if let item = try read() {
        itemCount += 1
        return item
      }
    } catch {
      discard()
      end(error)
    }
    if let failure { throw failure }
    return nil
  }

  override func request(as id: Int) {
    super.request(as: id)
    discard()
    var query = query
    (query.positions, query.bookmark) = (cursor.positions, partial.bookmark)
    send { .read(id: $0, slot: $1, query) }
    send { id, _ in .more(id: id, bytes: window) }
  }

  override func handle(_ answer: StoreAnswer) throws(Failure) {
    guard case .data(_, let bytes) = answer else { return try super.handle(answer) }
    (buffered, isKnownKept) = (buffered + bytes.count, true)
    guard buffered <= 2 * Limits.frameBytes else { throw .violation("the box sends too far ahead") }
    chunks.append(bytes)
  }

  /// Reads everything again, as a new reader would.
  func startOver() {
    discard()
    (cursor, partial, isCaughtUp, isAfterGap) = (Cursor(), PartialRecord(), false, false)
    stop()
  }

  private func discard() {
    (chunks, buffered, frameReader, frames, current) = (Queue(), 0, FrameReader(), Queue(), nil)
    hidden = ([], [])
  }

  private func read() throws(Failure) -> Item? {
    while true {
      while let item = nextMessage() {
        guard case .message(_, let index, _) = item, hidden.current.contains(index) else {
          return item
        }
      }
      if let frame = frames.dequeue() {
        if let item = try take(frame) { return item }
        continue
      }
      guard let chunk = chunks.dequeue() else { return nil }
      buffered -= chunk.count
      makeRoom(chunk.count)
      for frame in try frameReader.all(HistoryFrame.self, in: chunk) { frames.append(frame) }
    }
  }

  private func take(_ frame: HistoryFrame) throws(Failure) -> Item? {
    hidden = ([], hidden.next)
    switch frame {
    case .hide(let indices): hidden.next = Set(indices)
    case .entry(let record): begin(try Entry(record: record))
    case .part(let id, let piece):
      if let record = try partial.add(piece, of: id) { begin(try Entry(record: record)) }
    case .position(let positions): cursor.move(to: positions)
    case .skip(let run): cursor.add(run)
    case .gap: return exchange(&isAfterGap, with: true) ? nil : .gap
    case .caughtUp: return exchange(&isCaughtUp, with: true) ? nil : .caughtUp
    }
    return nil
  }

  private func begin(_ entry: Entry) {
    let kind = entry.note.kind
    if kind.isKeyed { client?.uplink.saw(version: entry.note.version) }
    let had = kind.isKeyed ? 0 : cursor.had(of: entry)
    guard had < entry.batch.count, kind != .unknown, entry.batch.kind == .messages,
      kind != .file || entry.file != nil, kind != .forgotten || entry.forgotten != nil
    else {
      return cursor.pass(entry)
    }
    let offset = (0..<had).reduce(entry.batch.start) { offset, _ in
      entry.batch.message(at: offset).endIndex
    }
    current = (KeptEntry(entry), had, offset)
  }

  private func nextMessage() -> Item? {
    guard let (kept, index, offset) = current else { return nil }
    let bytes = kept.entry.batch.message(at: offset)
    if index + 1 < kept.entry.batch.count {
      current = (kept, index + 1, bytes.endIndex)
      cursor.add(Run(of: kept.entry, count: index + 1))
    } else {
      current = nil
      cursor.pass(kept.entry)
    }
    isAfterGap = false
    return .message(kept, index: index, bytes: bytes)
  }
}

/// An entry as a class, so that each of its messages can carry it cheaply.
package final class KeptEntry: Sendable {
  package let entry: Entry

  package init(_ entry: Entry) { self.entry = entry }
}
