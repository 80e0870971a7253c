import EightwayPeerCore
import EightwayWire

/// A simulated app's stream of history. All that it reads goes past the world's `Audit`.
package final class SimReader {
  /// What an app has had, which it hands on with its cursor.
  struct Memory {
    var numbers: Set<Int> = []
    var files: Set<String> = []
    /// The place of the last message of each sender, in the order that they were accepted.
    var latest: [Life: Int] = [:]
    var isPartial = false
    var hasGap = false
    /// How many writes had been accepted in the whole run when it first caught up.
    var caughtUpAt: Int?
  }

  package private(set) var items: [KeptItem] = []
  /// The number of the write that gave each `TOPIC KEY` its value.
  private(set) var values: [String: Int] = [:]
  var memory: Memory
  unowned let seat: SimSeat
  private let history: any ClientHistory

  init(at seat: SimSeat, last: Int?, after earlier: SimReader?) {
    (self.seat, memory, values) = (seat, earlier?.memory ?? Memory(), earlier?.values ?? [:])
    memory.isPartial = memory.isPartial || last != nil
    history = seat.core.history(last: last, after: earlier?.history.cursor)
  }

  package var isCaughtUp: Bool { items.contains(.caughtUp) }

  /// Messages, changes of keys and gaps, as short strings in order.
  package var story: [String] {
    items.compactMap { item in
      switch item {
      case .message(_, _, let bytes): bytes.text
      case .state(let key, _, let bytes): "\(key)=\(bytes?.text ?? "nil")"
      case .file: "file"
      case .forgotten: "forgotten"
      case .gap: "gap"
      case .failed(let failure): "\(failure.reason)"
      case .caughtUp: nil
      }
    }
  }

  package var files: [String] {
    items.compactMap { if case .file(let id) = $0 { id } else { nil } }
  }

  package func read(atMost count: Int = .max) {
    for _ in 0..<count {
      guard let item = history.next() else { return }
      items.append(item)
      seat.peer.world.trace("\(seat) reads \(item.summary)")
      if case .state(let key, let topic, let bytes) = item {
        values["\(topic) \(key)"] = bytes?.number
      }
      seat.audit.keeping.read(item, by: self)
    }
  }
}

extension SimSeat {
  @discardableResult
  package func history(last: Int? = nil, after earlier: SimReader? = nil) -> SimReader {
    readers.append(SimReader(at: self, last: last, after: earlier))
    return readers[readers.count - 1]
  }

  package func remove(_ key: String, topic: String = "") {
    let topic = try! Topic(topic)
    let number = audit.messages.write(from: self, topic: topic, scope: .session, isReliable: true)
    audit.keeping.write(number, key: key, isRemoval: true, topic: topic, by: self)
    waitingSends += 1
    core.write(nil, key: key, topic: topic) { [unowned self] failure in
      peer.world.trace("\(self) removes \(key) as \(number): \(failure?.message ?? "accepted")")
      waitingSends -= 1
      if failure == nil { audit.keeping.accepted(number) }
    }
  }

  /// Returns the file's ID.
  @discardableResult
  package func share(_ count: Int, then: @escaping RequestEnd = { _ in }) -> String {
    share(peer.world.random.bytes(count), then: then)
  }

  @discardableResult
  package func share(_ bytes: [UInt8], then: @escaping RequestEnd = { _ in }) -> String {
    let life = peer.world.random.next()
    let id = MessageID(sender: Life(peer: id, number: life), number: 1, index: 0).description
    audit.keeping.sharing(id, bytes: bytes, by: self)
    core.share(bytes, life: life) { [unowned self] failure in
      peer.world.trace("\(self) shares \(id): \(failure?.message ?? "done")")
      audit.keeping.shared(id, failure: failure)
      then(failure)
    }
    return id
  }

  package func fetch(_ id: String, then: @escaping RequestEnd = { _ in }) {
    core.fetch(id) { [unowned self] result in
      switch result {
      case .success(let bytes):
        audit.keeping.fetched(id, bytes: bytes)
        then(nil)
      case .failure(let failure): then(failure)
      }
    }
  }
}

extension KeptItem {
  /// For a trace.
  fileprivate var summary: String {
    switch self {
    case .message(_, _, let bytes): "\(bytes.number ?? -1)"
    case .state(let key, let topic, let bytes): "\(topic) \(key)=\(bytes?.number ?? -1)"
    default: "\(self)"
    }
  }
}

/// A simulated message is `NUMBER TEXT`, a line feed, and padding.
extension Sequence<UInt8> {
  var number: Int? { Int(String(decoding: prefix { $0 != 32 }, as: UTF8.self)) }

  var text: String {
    String(decoding: prefix { $0 != 10 }.drop { $0 != 32 }.dropFirst(), as: UTF8.self)
  }
}
