import EightwayPeerCore
import EightwayWire

#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// A message from another peer.
public struct Message: Sendable {
  /// Who sent it. No peer can send as another.
  public let sender: Member
  /// The sender's label for the kind of message.
  public let topic: String
  /// What was sent.
  public let data: Data
  private let place: (number: Int, index: Int)

  init(
    _ snapshot: MemberSnapshot, _ topic: Topic, _ bytes: ArraySlice<UInt8>,
    place: (number: Int, index: Int)
  ) {
    (sender, self.topic, data) = (Member(snapshot), topic.text, Data(copying: bytes))
    // The ID would show the sender's life, which is the way into a private session.
    self.place = snapshot.record.session.name.isReserved ? (0, 0) : place
  }

  /// The same as ``KeptMessage/id``, if it is kept. It is `nil` if the message is unreliable or its
  /// session is private.
  public var id: String? {
    guard place.number > 0 else { return nil }
    return MessageID(sender: sender.life, number: place.number, index: place.index).description
  }

  /// The data as text, or `nil` if it is not UTF-8.
  public var text: String? { data.text }
}

extension Data {
  init(copying bytes: ArraySlice<UInt8>) {
    self = bytes.withUnsafeBufferPointer { Data(buffer: $0) }
  }

  package var text: String? {
    withUnsafeBytes { String(validating: $0.assumingMemoryBound(to: UInt8.self), as: UTF8.self) }
  }
}
