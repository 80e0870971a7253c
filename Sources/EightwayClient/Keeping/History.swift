import EightwayPeerCore
import EightwayWire

#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

extension Session {
  /// Reads what the box keeps of this session and of those bridged to it: first what is there, then
  /// ``History/Item/caughtUp``, and then whatever is kept from now on, this peer's own messages too.
  ///
  /// It goes on through reconnects and failovers, with no hole and no repeat, and waits while the
  /// relay is one that keeps nothing. It is separate from ``events``, and a slow reader holds up nobody.
  ///
  /// - Parameters:
  ///   - topics: Only these, at most 64. Shared files have the empty topic.
  ///   - last: Start with only so many of the latest messages, at most 100,000. Every key still comes.
  ///   - cursor: A ``History/cursor`` to go on from, on any box, of the same session and topics.
  ///     It takes the place of `last`.
  /// - Throws: ``EightwayError`` if an argument is malformed.
  public func history(topics: [String]? = nil, last: Int? = nil, after cursor: String? = nil) throws
    -> History
  {
    try history(of: [.messages, .state], topics: topics, last: last, after: cursor)
  }

  package func history(of kinds: Query.Kinds, topics: [String]?, last: Int?, after text: String?)
    throws -> History
  {
    try reportingErrors { () throws(Failure) in
      var query = Query()
      guard topics?.count ?? 0 <= Limits.queryTopics else {
        throw Failure(.invalid, "at most \(Limits.queryTopics) topics can be listed")
      }
      guard (0...Limits.queryLast).contains(last ?? 0) else {
        throw Failure(.invalid, "last must be from 0 to \(Limits.queryLast)")
      }
      if let topics { query.topics = .topics(TopicList(try topics.map(Topic.init))) }
      (query.kinds, query.last) = (kinds, last)
      var cursor = try text.map(Cursor.init(parsing:)) ?? Cursor()
      try cursor.bind(to: sessionCore.store.session, topics: query.topics)
      return History(StoreHandle(HistoryReader(query, after: cursor), in: self))
    }
  }

  /// Whether it is this very seat.
  package func isOwn(_ author: Author) -> Bool {
    author.life == Life(peer: client.id, number: sessionCore.life)
  }

  /// Who has saved the files that this peer's ID has shared: those so far, and then each new one.
  public func receipts() -> Receipts {
    var query = Query()
    query.kinds = .receipts
    return Receipts(handle: StoreHandle(HistoryReader(query), in: self))
  }
}

/// A stream of what is kept. Each item is given out once, so a second loop goes on where the first
/// stopped. It ends when the session is left, and throws ``Reason/notKept`` if its first relay does
/// not keep the service, or any of its topics.
public struct History: AsyncSequence, Sendable {
  /// Something that is kept, or news of the stream. Later versions may add cases.
  @nonexhaustive
  public enum Item: Sendable {
    /// A message with no key.
    case message(KeptMessage)
    /// The latest write to a key. After a failover the same write may come again.
    case state(StateChange)
    /// A shared file, which is fetched only if it is saved.
    case file(SharedFile)
    /// A moderator has removed the message or the file with that ID, which may have been given before.
    case forgotten(id: String, by: Author, time: Date?)
    /// Some of what came after the cursor may have expired before it was read.
    case gap
    /// All that the box had has been given. It comes once.
    case caughtUp
  }

  /// Reads the history.
  public struct AsyncIterator: AsyncIteratorProtocol {
    let handle: StoreHandle<HistoryReader>

    /// The next item, or `nil` once the session has been left or the task is cancelled.
    public func next() async throws -> Item? {
      while let item = try await handle.next({ reader throws(Failure) in try reader.next() }) {
        if let known = Item(item, in: handle.session) { return known }
      }
      return nil
    }
  }

  private let handle: StoreHandle<HistoryReader>

  init(_ handle: StoreHandle<HistoryReader>) { self.handle = handle }

  /// Text that stands for all that has been read so far. It holds no secret.
  public var cursor: String { progress.cursor }

  /// The cursor, and how many items had been read when it was taken.
  package var progress: (cursor: String, items: Int) {
    let (cursor, items) = handle.read { ($0.cursor, $0.itemCount) }
    return (cursor.description, items)
  }

  /// The grace, while it waits for a box.
  package var graceIfOffline: Interval? { handle.read { $0.isOffline ? $0.grace : nil } }

  /// Starts reading at the oldest unread item.
  public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(handle: handle) }
}

/// A stream of receipts. It ends and throws as ``History`` does.
public struct Receipts: AsyncSequence, Sendable {
  /// Reads the receipts.
  public struct AsyncIterator: AsyncIteratorProtocol {
    let handle: StoreHandle<HistoryReader>

    /// The next receipt, or `nil` once the session has been left or the task is cancelled.
    public func next() async throws -> Receipt? { try await next(onCaughtUp: {}) }

    package func next(onCaughtUp: () -> Void) async throws -> Receipt? {
      while let item = try await handle.next({ reader throws(Failure) in try reader.next() }) {
        if case .caughtUp = item { onCaughtUp() }
        guard case .message(let kept, _, _) = item else { continue }
        return Receipt(fileID: kept.entry.batch.topic.text, reader: Author(kept), time: kept.time)
      }
      return nil
    }
  }

  let handle: StoreHandle<HistoryReader>

  /// Starts reading at the oldest unread receipt.
  public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(handle: handle) }
}

extension History.Item {
  fileprivate init?(_ item: HistoryReader.Item, in session: Session) {
    switch item {
    case .gap: self = .gap
    case .caughtUp: self = .caughtUp
    case .message(let kept, _, _) where kept.entry.note.kind.isKeyed:
      self = .state(StateChange(of: kept.entry.note.key, topic: kept.entry.batch.topic, by: kept))
    case .message(let kept, _, _) where kept.entry.note.kind == .file:
      guard let offer = kept.entry.file else { return nil }
      self = .file(SharedFile(kept, offer: offer, in: session))
    case .message(let kept, _, _) where kept.entry.note.kind == .forgotten:
      guard let id = kept.entry.forgotten else { return nil }
      self = .forgotten(id: id.description, by: Author(kept), time: kept.time)
    case .message(let kept, let index, let bytes):
      self = .message(KeptMessage(kept, index: index, bytes: bytes))
    }
  }
}
