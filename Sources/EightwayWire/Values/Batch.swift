/// A run of messages with one topic and one audience: the unit that is numbered, stored,
/// forwarded and acknowledged. A relay checks it once and then passes the same bytes to everyone.
///
/// `kind:uint topic:text (message:bytes)+`
@usableFromInline
package struct Batch: Hashable, Sendable {
  @usableFromInline package private(set) var bytes: [UInt8] = []
  package let topic: Topic
  /// How many messages it holds. One that comes in pieces counts with its last.
  package private(set) var count = 0
  /// Where the first message starts in `bytes`.
  @usableFromInline package let start: Int
  /// Relays forward every kind, and a client skips those that it does not know.
  package let kind: Kind

  package enum Kind: Int, Sendable { case messages, signals, pieces, unknown }

  /// Stands in for a batch that has been released. It goes to nobody.
  package static let placeholder = {
    var batch = Batch(topic: .none, kind: .signals)
    batch.append(UnsafeRawBufferPointer(start: nil, count: 0))
    return batch
  }()

  package init(topic: Topic, kind: Kind = .messages) {
    self.topic = topic
    self.kind = kind
    bytes.append(integer: kind.rawValue)
    bytes.append(text: topic.text)
    start = bytes.count
  }

  package init(_ message: [UInt8], topic: Topic) {
    self.init(topic: topic)
    message.withUnsafeBytes { append($0) }
  }

  /// The most that a batch with only this message can take.
  package static func size(topic: Topic, messageBytes: Int) -> Int {
    7 + topic.text.utf8.count + messageBytes
  }

  package mutating func append(_ message: UnsafeRawBufferPointer) {
    bytes.append(integer: message.count)
    bytes.append(contentsOf: message)
    if kind != .pieces || Piece.isLast(message) { count += 1 }
  }

  package mutating func removeAll() {
    bytes.removeLast(bytes.count - start)
    count = 0
  }

  /// Overwrites those of its messages with zeros. The rest keep their places.
  package mutating func erase(messages indices: Set<Int>) {
    var (offset, index) = (start, 0)
    while offset < bytes.count {
      let range = message(at: offset).indices
      if indices.contains(index) {
        bytes.replaceSubrange(range, with: repeatElement(0, count: range.count))
      }
      (offset, index) = (range.upperBound, index + 1)
    }
  }

  /// The message that starts at `offset`, which is `start` or the end of the message before.
  package func message(at offset: Int) -> ArraySlice<UInt8> {
    bytes[bytes.withUnsafeBytes { Self.range(ofMessageAt: offset, in: $0) }]
  }

  @inlinable
  package func forEachMessage(_ body: (UnsafeRawBufferPointer) -> Void) {
    bytes.withUnsafeBytes { whole in
      var position = start
      while position < whole.count {
        let range = Self.range(ofMessageAt: position, in: whole)
        body(UnsafeRawBufferPointer(rebasing: whole[range]))
        position = range.upperBound
      }
    }
  }

  @inlinable
  static func range(ofMessageAt offset: Int, in bytes: UnsafeRawBufferPointer) -> Range<Int> {
    var (length, position) = (0, offset)
    repeat {
      length |= Int(bytes[position] & 0x7F) &<< (7 * (position - offset))
      position += 1
    } while bytes[position - 1] >= 0x80
    return position..<position + length
  }

  /// From the bytes that its slices add up to.
  package init(bytes: [UInt8]) throws(Failure) {
    self = try bytes.withUnsafeBufferPointer { whole throws(Failure) in
      try Batch(checking: UnsafeRawBufferPointer(whole))
    }
    self.bytes = bytes
  }

  init(from frame: inout ByteReader) throws(Failure) {
    let whole = try frame.slice(upTo: Limits.batchBytes)
    try self.init(checking: whole)
    bytes = frame.copy(whole)
  }

  /// Sets all but `bytes`.
  private init(checking whole: UnsafeRawBufferPointer) throws(Failure) {
    var reader = ByteReader(whole)
    kind = Kind(rawValue: try reader.integer()) ?? .unknown
    topic = try Topic(reader.text())
    start = whole.count - reader.remaining
    repeat {
      let message = try reader.slice(upTo: Limits.messageBytes)
      if kind != .pieces || Piece.isLast(message) { count += 1 }
    } while reader.remaining > 0
  }
}
