/// The open end of a member's record: tagged values that a relay passes on without knowing them.
///
/// `count:uint (tag:uint value:bytes)*`, with the tags ascending.
package struct RecordFields: Hashable, Sendable {
  /// Lower tags are for what a relay vouches for, so a peer cannot state them.
  package static let firstPeerTag = 64
  package static let valueBytes = 256
  /// A peer may fill half of a record, which leaves the rest to its relay.
  package static let mostInRecord = 32
  package static let mostInJoin = 16

  private struct Field: Hashable {
    let tag: Int
    let value: [UInt8]
  }

  private var fields: [Field] = []

  package init() {}

  package var isEmpty: Bool { fields.isEmpty }

  package subscript(tag: Int) -> [UInt8]? {
    get { fields.first { $0.tag == tag }?.value }
    set {
      fields.removeAll { $0.tag == tag }
      guard let newValue else { return }
      fields.insert(Field(tag: tag, value: newValue), at: fields.count { $0.tag < tag })
    }
  }

  /// A trailing field, which an earlier version does not write.
  init(from reader: inout ByteReader, isFromPeer: Bool) throws(Failure) {
    guard reader.remaining > 0 else { return }
    fields = try reader.list(upTo: isFromPeer ? Self.mostInJoin : Self.mostInRecord) {
      reader throws(Failure) in
      try Field(tag: reader.integer(), value: reader.data(upTo: Self.valueBytes))
    }
    guard zip(fields, fields.dropFirst()).allSatisfy({ $0.tag < $1.tag }) else {
      throw .violation("the tags of fields are not in ascending order")
    }
    if isFromPeer, let tag = fields.first?.tag, tag < Self.firstPeerTag {
      throw .violation("field \(tag) is a relay's to state")
    }
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(integer: fields.count)
    for field in fields {
      bytes.append(integer: field.tag)
      bytes.append(data: field.value)
    }
  }
}
