/// What a reader asks for.
///
/// `kinds:uint topics:reach last:uint started:bool positions bookmark`
package struct Query: Hashable, Sendable {
  package struct Kinds: OptionSet, Hashable, Sendable {
    package let rawValue: Int

    package init(rawValue: Int) { self.rawValue = rawValue }

    /// With files.
    package static let messages = Kinds(rawValue: 1)
    package static let state = Kinds(rawValue: 2)
    /// For the files that the reader has shared.
    package static let receipts = Kinds(rawValue: 4)
  }

  package var kinds: Kinds = [.messages, .state]
  package var topics = Reach.everything
  /// How many of the latest messages to start with, if not all. On the wire it is one more, or 0.
  package var last: Int?
  /// Nil for a reader that has not started.
  package var positions: Positions?
  package var bookmark = Bookmark.none

  package init() {}

  init(from r: inout ByteReader) throws(Failure) {
    (kinds, topics) = try (Kinds(rawValue: r.integer()), Reach(from: &r))
    if case .topics(let list) = topics, list.count > Limits.queryTopics {
      throw .violation("a reader lists more than \(Limits.queryTopics) topics")
    }
    if case let count = try r.integer(upTo: Limits.queryLast + 1), count > 0 { last = count - 1 }
    let (isStarted, given) = try (r.flag(), Positions(from: &r))
    (positions, bookmark) = (isStarted ? given : nil, try Bookmark(from: &r))
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(integer: kinds.rawValue)
    topics.encode(to: &bytes)
    bytes.append(integer: last.map { $0 + 1 } ?? 0)
    bytes.append(flag: positions != nil)
    (positions ?? [:]).encode(into: &bytes)
    bookmark.encode(to: &bytes)
  }
}

/// What a peer says to its box's store. An `id` names one request on one connection.
package enum StoreRequest: Frame, Hashable {
  /// 0x30. About the next `send` or `reuse` of that slot.
  case note(slot: Int, Note)
  /// 0x31. The answer is `data` that holds `HistoryFrame`s, without end.
  case read(id: Int, slot: Int, Query)
  /// 0x32. The answer is the bytes of that entry's file, as `data`.
  case fetch(id: Int, slot: Int, EntryID, offset: Int)
  /// 0x33. The peer has room for that much more `data`.
  case more(id: Int, bytes: Int)
  /// 0x34
  case stop(id: Int)
  /// 0x35. `life` is random, and stands for the sender's life in the file's entry.
  case share(id: Int, slot: Int, life: UInt64, FileOffer)
  /// 0x36. The next bytes of that file.
  case chunk(id: Int, [UInt8])
  /// 0x37. The answer is `finished`, after one `data` if it asks for the list.
  case moderate(id: Int, slot: Int, ModerationRequest)

  package static func decode(type: UInt8, from r: inout ByteReader) throws(Failure) -> Self? {
    switch type {
    case 0x30: try .note(slot: r.integer(), Note(from: &r))
    case 0x31: try .read(id: r.integer(), slot: r.integer(), Query(from: &r))
    case 0x32:
      try .fetch(id: r.integer(), slot: r.integer(), EntryID(from: &r), offset: r.integer())
    case 0x33: try .more(id: r.integer(), bytes: r.integer())
    case 0x34: try .stop(id: r.integer())
    case 0x35:
      try .share(id: r.integer(), slot: r.integer(), life: r.fixed64(), FileOffer(from: &r))
    case 0x36: try .chunk(id: r.integer(), r.data(upTo: Limits.storeWindow))
    case 0x37: try .moderate(id: r.integer(), slot: r.integer(), ModerationRequest(from: &r))
    default: nil
    }
  }

  package func encode(to outbox: inout Outbox) {
    switch self {
    case .moderate(let id, let slot, let request):
      outbox.frame(0x37, integers: id, slot, then: request.encode)
    case .note(let slot, let note): outbox.frame(0x30, integers: slot, then: note.encode)
    case .read(let id, let slot, let query):
      outbox.frame(0x31, integers: id, slot, then: query.encode)
    case .fetch(let id, let slot, let entry, let offset):
      outbox.frame(0x32, integers: id, slot, entry.log, entry.stamp, offset)
    case .more(let id, let bytes): outbox.frame(0x33, integers: id, bytes)
    case .stop(let id): outbox.frame(0x34, integers: id)
    case .share(let id, let slot, let life, let offer):
      outbox.frame(0x35, integers: id, slot) {
        $0.append(fixed64: life)
        offer.encode(to: &$0)
      }
    case .chunk(let id, let bytes): outbox.frame(0x36, ending: bytes) { $0.append(integer: id) }
    }
  }
}

/// What a box's store says to a peer.
package enum StoreAnswer: Frame, Hashable {
  /// 0x70. The version, in milliseconds, that the peer's next write to a key is to be above.
  case clock(Int)
  /// 0x71. So many messages were not kept. It comes before their `confirm`.
  case unkept(slot: Int, count: Int, Failure)
  /// 0x72
  case data(id: Int, [UInt8])
  /// 0x73. How much of the file the box has. The first says where to begin.
  case stored(id: Int, offset: Int)
  /// 0x74. With no failure, a file is shared. On the wire that is an empty reason.
  case finished(id: Int, Failure?)

  package static func decode(type: UInt8, from r: inout ByteReader) throws(Failure) -> Self? {
    switch type {
    case 0x70: return try .clock(r.integer())
    case 0x71: return try .unkept(slot: r.integer(), count: r.integer(upTo: 1 << 32), r.failure())
    case 0x72: return try .data(id: r.integer(), r.data(upTo: Limits.frameBytes))
    case 0x73: return try .stored(id: r.integer(), offset: r.integer())
    case 0x74:
      let (id, failure) = try (r.integer(), r.failure())
      return .finished(id: id, failure.reason.description.isEmpty ? nil : failure)
    default: return nil
    }
  }

  package func encode(to outbox: inout Outbox) {
    switch self {
    case .clock(let version): outbox.frame(0x70, integers: version)
    case .unkept(let slot, let count, let failure):
      outbox.frame(0x71, integers: slot, count) { $0.append(failure: failure) }
    case .data(let id, let bytes): outbox.frame(0x72, ending: bytes) { $0.append(integer: id) }
    case .stored(let id, let offset): outbox.frame(0x73, integers: id, offset)
    case .finished(let id, let failure):
      outbox.frame(0x74, integers: id) { $0.append(failure: failure ?? Failure(Reason(""), "")) }
    }
  }
}

extension Outbox {
  /// For a frame that starts with some `uint`s.
  mutating func frame(
    _ type: UInt8, integers: Int..., then rest: (inout [UInt8]) -> Void = { _ in }
  ) {
    frame(type) { bytes in
      for integer in integers { bytes.append(integer: integer) }
      rest(&bytes)
    }
  }
}

extension Failure {
  package static let privateSession = Failure(.notKept, "a private session is never kept")
}
