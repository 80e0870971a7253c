/// An app's label for a kind of message. Topics are equal only if their bytes are.
package struct Topic: Hashable, Sendable {
  package let text: String

  package static let none = Topic()

  private init() { text = "" }

  package init(_ text: String) throws(Failure) {
    guard text.utf8.count <= Limits.topicBytes else {
      throw .tooLarge("a topic", bytes: text.utf8.count, limit: Limits.topicBytes)
    }
    self.text = text
  }

  package static func == (lhs: Topic, rhs: Topic) -> Bool {
    lhs.text == rhs.text && (lhs.text.isEmpty || lhs.text.utf8.elementsEqual(rhs.text.utf8))
  }
}

/// Which of one peer's messages may reach another.
package enum Reach: Hashable, Sendable {
  case nothing
  case everything
  case topics([Topic])

  package func allows(_ topic: Topic) -> Bool {
    switch self {
    case .nothing: false
    case .everything: true
    case .topics(let topics): topics.contains(topic)
    }
  }

  package func union(_ other: Reach) -> Reach {
    switch (self, other) {
    case (.everything, _), (_, .nothing): self
    case (.nothing, _), (_, .everything): other
    case (.topics(let ours), .topics(let theirs)):
      .topics(ours + Self.topics(theirs, besides: Set(ours)))
    }
  }

  private static func topics(_ topics: [Topic], besides known: Set<Topic>) -> [Topic] {
    topics.filter { !known.contains($0) }
  }

  /// `kind:uint`, 0 nothing, 1 everything, or 2 and then `count:uint topic:text*`
  init(from reader: inout ByteReader) throws(Failure) {
    switch try reader.integer(upTo: 2) {
    case 0: self = .nothing
    case 1: self = .everything
    default:
      self = .topics(
        try reader.list(upTo: 65_536) { reader throws(Failure) in try Topic(reader.text()) })
    }
  }

  func encode(to bytes: inout [UInt8]) {
    switch self {
    case .nothing: bytes.append(integer: 0)
    case .everything: bytes.append(integer: 1)
    case .topics(let topics):
      bytes.append(integer: 2)
      bytes.append(integer: topics.count)
      for topic in topics { bytes.append(text: topic.text) }
    }
  }
}
