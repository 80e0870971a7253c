import EightwayWire

/// The bytes of one shared file, from whichever box the life is at.
package final class Fetch: StoreTask, @unchecked Sendable {
  private let entry: EntryID
  private let size: Int
  private var chunks: [[UInt8]] = []
  private var received = 0

  package init(_ entry: EntryID, size: Int) {
    (self.entry, self.size) = (entry, size)
    super.init()
    isKnownKept = true
  }

  /// All that has come since the last call: nil if nothing has, and empty at the end.
  package func read() throws(Failure) -> [[UInt8]]? {
    guard chunks.isEmpty else {
      makeRoom(buffered)
      return exchange(&chunks, with: [])
    }
    if let failure { throw failure }
    return isOver ? [] : nil
  }

  private var buffered: Int { chunks.reduce(0) { $0 + $1.count } }

  override func request(as id: Int) {
    super.request(as: id)
    send { .fetch(id: $0, slot: $1, entry, offset: received) }
    send { id, _ in .more(id: id, bytes: max(0, window - buffered)) }
  }

  override func handle(_ answer: StoreAnswer) throws(Failure) {
    guard case .data(_, let bytes) = answer else { return try super.handle(answer) }
    guard bytes.count <= size - received else { throw .violation("a file is longer than its size") }
    chunks.append(bytes)
    received += bytes.count
    if received == size { end(nil) }
  }
}
