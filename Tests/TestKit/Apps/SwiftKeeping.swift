import EightwayPeerCore
import EightwayWire

/// What an app does around the Swift core to read history, and to share and fetch files.
extension SwiftSession {
  func write(_ value: [UInt8]?, key: String, topic: Topic, then: @escaping RequestEnd) {
    client.request(then: then) {
      try (value ?? []).withUnsafeBytes {
        try client.core.write(
          value == nil ? nil : $0, key: key, topic: topic, in: session, now: client.world.now)
      }
    }
  }

  func history(last: Int?, after cursor: String?) -> any ClientHistory {
    var query = Query()
    query.last = last
    let reader = HistoryReader(query, after: cursor.map { try! Cursor(parsing: $0) } ?? Cursor())
    return SwiftHistory(session.store.start(reader), of: self)
  }

  func share(_ bytes: [UInt8], life: UInt64, then: @escaping RequestEnd) {
    let offer = FileOffer(size: bytes.count, digest: client.world.sha256(bytes), name: "file")
    let share = session.store.start(Share(offer, life: life))
    client.storeWork.append {
      if let wanted = share.wanted { share.supply(Array(bytes[wanted]), at: wanted.lowerBound) }
      if share.isOver { then(share.failure) }
      return share.isOver
    }
  }

  func fetch(_ id: String, then: @escaping (Result<[UInt8], Failure>) -> Void) {
    let entry = files[id]!
    let fetch = session.store.start(Fetch(entry.id, size: entry.file!.size))
    var bytes: [UInt8] = []
    client.storeWork.append { [unowned self] in
      do throws(Failure) {
        while let chunks = try fetch.read() {
          bytes += chunks.joined()
          guard chunks.isEmpty else { continue }
          client.core.acknowledge(file: entry.messageID(0), in: session)
          then(.success(bytes))
          return true
        }
        return false
      } catch {
        then(.failure(error))
        return true
      }
    }
  }
}

private final class SwiftHistory: ClientHistory {
  private let reader: HistoryReader
  private unowned let session: SwiftSession
  private var hasFailed = false

  init(_ reader: HistoryReader, of session: SwiftSession) {
    (self.reader, self.session) = (reader, session)
  }

  var cursor: String { reader.cursor.description }

  func next() -> KeptItem? {
    do {
      switch try reader.next() {
      case nil: return nil
      case .gap: return .gap
      case .caughtUp: return .caughtUp
      case .message(let kept, let index, let bytes):
        let (entry, id) = (kept.entry, kept.entry.messageID(index).description)
        let topic = entry.batch.topic.text
        if entry.note.kind.isKeyed {
          let value = entry.note.kind == .value ? Array(bytes) : nil
          return .state(key: entry.note.key, topic: topic, bytes: value)
        }
        if let gone = entry.forgotten { return .forgotten(id: gone.description) }
        guard entry.note.kind == .file else {
          return .message(id: id, topic: topic, bytes: Array(bytes))
        }
        session.files[id] = entry
        return .file(id: id)
      }
    } catch {
      return error.reason == .left || exchange(&hasFailed, with: true) ? nil : .failed(error)
    }
  }
}
