/// What a relay says of one of its own members to the others that share the service.
///
/// `record attachment:uint stamp:uint birth:uint`, and then the record's extension.
package struct Claim: Hashable, Sendable {
  package var record: MemberRecord
  /// The connection on which it last joined. Of two relays, the one with the higher has it.
  package var attachment: Int
  /// When it took its seat, by the relays' logical clock. The earliest claims to a mesh win.
  package var stamp: Int
  /// When it first joined, or 0 if that is not known. Of two lives of one ID, the later wins.
  package var birth: Int

  package init(record: MemberRecord, attachment: Int, stamp: Int, birth: Int) {
    self.record = record
    self.attachment = attachment
    self.stamp = stamp
    self.birth = birth
  }

  init(from r: inout ByteReader) throws(Failure) {
    try self.init(
      record: MemberRecord(from: &r), attachment: r.integer(), stamp: r.integer(upTo: Limits.stamp),
      birth: r.integer())
    record = try record.extended(from: &r)
  }

  func encode(to bytes: inout [UInt8]) {
    record.encode(to: &bytes)
    for field in [attachment, stamp, birth] { bytes.append(integer: field) }
    record.encodeExtension(to: &bytes)
  }
}
