import EightwayClient
import EightwayPlatform
import Foundation

/// Apple's `send` never waits and takes any size. So a large message goes in parts, and what the
/// window has no room for is queued, up to a bound.
final class Messages: @unchecked Sendable {
  static let limit = 64 << 20
  private static let partBytes = 1 << 20
  /// The topics of a message's first part, its middle ones and its last.
  private static let (first, middle, last) = ("first", "middle", "last")

  /// Also held while the parts of one message are queued, so that no other comes between them.
  private let waiting = Locked((bytes: 0, last: Task<Void, Never>?.none))
  /// Touched only on the queue.
  private var partial: [PeerID: Data] = [:]

  func send(_ data: Data, to peers: [SessionEngine.Connected], reliable: Bool) throws(MCError) {
    guard data.count <= Self.limit else {
      throw MCError(
        .invalidParameter,
        "the message is \(data.count) bytes, over the limit of \(Self.limit); send it as a resource"
      )
    }
    let groups = Dictionary(grouping: peers) { ObjectIdentifier($0.session) }.values
    do {
      try waiting.withLock { waiting in
        guard waiting.bytes + data.count <= Self.limit || !reliable && data.count <= Self.partBytes
        else {
          throw MCError(
            .unavailable,
            "\(waiting.bytes) bytes are waiting to be sent, and the limit is \(Self.limit)")
        }
        for group in groups {
          for start in stride(from: 0, to: max(1, data.count), by: Self.partBytes) {
            let (part, isLast) = (
              data.dropFirst(start).prefix(Self.partBytes), start + Self.partBytes >= data.count
            )
            let wait = try group[0].session.enqueue(
              part,
              topic: start == 0 ? (isLast ? "" : Self.first) : isLast ? Self.last : Self.middle,
              to: group.map(\.member), reliable: reliable || data.count > Self.partBytes)
            guard let wait else { continue }
            let cost = part.count + 512
            waiting.bytes += cost
            waiting.last = Task {
              await wait()
              self.waiting.withLock { $0.bytes -= cost }
            }
          }
        }
      }
    } catch { throw MCError(from: error) }
  }

  /// Returns once nothing is queued.
  func drain() async { await waiting.withLock { $0.last }?.value }

  /// The whole message, if this part ends one.
  func assemble(_ message: Message) -> Data? {
    let id = message.sender.id
    switch message.topic {
    case Self.first: partial[id] = message.data
    case Self.middle, Self.last: partial[id]?.append(message.data)
    default: return message.data
    }
    if partial[id]?.count ?? 0 > Self.limit { partial[id] = nil }
    return message.topic == Self.last ? partial.removeValue(forKey: id) : nil
  }

  func forget(_ member: Member) { partial[member.id] = nil }
}
