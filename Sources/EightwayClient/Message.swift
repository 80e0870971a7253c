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

  init(_ snapshot: MemberSnapshot, _ topic: Topic, _ bytes: ArraySlice<UInt8>) {
    sender = Member(snapshot)
    self.topic = topic.text
    data = bytes.withUnsafeBufferPointer { Data(buffer: $0) }
  }

  /// The data as text, or `nil` if it is not UTF-8.
  public var text: String? {
    data.withUnsafeBytes {
      String(validating: $0.assumingMemoryBound(to: UInt8.self), as: UTF8.self)
    }
  }
}
