/// The random name of a log: all that one run of one box has first stored for one service.
package typealias LogID = Int

/// Where an entry was first stored. Stamps rise within a log, and roughly follow time between logs.
package struct EntryID: Hashable, Comparable, Sendable {
  package let log: LogID
  package let stamp: Int

  package init(log: LogID, stamp: Int) { (self.log, self.stamp) = (log, stamp) }

  init(from reader: inout ByteReader) throws(Failure) {
    (log, stamp) = try (reader.integer(), reader.integer())
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(integer: log)
    bytes.append(integer: stamp)
  }

  package static func < (lhs: EntryID, rhs: EntryID) -> Bool {
    (lhs.stamp, lhs.log) < (rhs.stamp, rhs.log)
  }
}

/// What a sender says of a batch, for a box that keeps it.
///
/// `kind:uint key:text version:uint`
package struct Note: Hashable, Sendable {
  package enum Kind: Int, Sendable {
    case messages, value, removal, receipt, file, forgotten, unknown

    package var isKeyed: Bool { self == .value || self == .removal }
  }

  /// For a batch that is meant for the whole session, though its audience lists only some.
  package static let messages = Note(.messages)

  package let kind: Kind
  package let key: String
  /// Of the writes to one key, the highest wins.
  package var version: Int

  package init(_ kind: Kind, key: String = "", version: Int = 0) {
    (self.kind, self.key, self.version) = (kind, key, version)
  }

  init(from reader: inout ByteReader) throws(Failure) {
    kind = Kind(rawValue: try reader.integer()) ?? .unknown
    (key, version) = try (reader.text(upTo: Limits.keyBytes), reader.integer())
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(integer: kind.rawValue)
    bytes.append(text: key)
    bytes.append(integer: version)
  }
}

/// One kept batch. Its encoding, the *record*, is the same on disk, between boxes and to readers.
///
/// `time:u64 log:uint stamp:uint offset:uint life first:uint number:uint name:text service:text
/// session:text mesh:text note batch role:text? verified:bool?`
package struct Entry: Hashable, Sendable {
  /// Milliseconds since 1970 by its first box, or 0 if that did not know. It is only shown.
  package var time = 0
  package var id = EntryID(log: 0, stamp: 0)
  /// Milliseconds from the start of its log, which gives its age.
  package var offset = 0
  package let sender: Life
  /// The log has all that the sender had kept from batch `first` to this one, which is `number`.
  package let first: Int
  package let number: Int
  package let name: DisplayName
  package let session: SessionID
  package let mesh: Label
  package let note: Note
  package var batch: Batch
  package private(set) var role: RoleName?
  package private(set) var isVerified = false

  package init(_ batch: Batch, note: Note, numbers: (first: Int, own: Int), by member: MemberRecord)
  {
    (sender, name, session, mesh) = (member.life, member.name, member.session, member.mesh)
    (self.batch, self.note, first, number) = (batch, note, numbers.first, numbers.own)
    (role, isVerified) = (member.fields.role, member.fields.pass != nil)
  }

  package init(record: [UInt8]) throws(Failure) {
    self = try ByteReader.read(record, Entry.init(from:))
  }

  private init(from r: inout ByteReader) throws(Failure) {
    time = Int(min(try r.fixed64(), UInt64(Limits.integer)))
    (id, offset) = try (EntryID(from: &r), r.integer())
    (sender, first, number) = try (Life(from: &r), r.integer(), r.integer())
    name = try DisplayName(r.text())
    session = try SessionID(service: ServiceType(r.text()), name: Label(r.text()))
    (mesh, note, batch) = try (Label(r.text()), Note(from: &r), Batch(from: &r))
    if r.remaining > 0 { (role, isVerified) = try (r.optionalRole(), r.flag()) }
  }

  package var record: [UInt8] {
    var bytes: [UInt8] = []
    bytes.reserveCapacity(batch.bytes.count + 160)
    bytes.append(fixed64: UInt64(time))
    id.encode(to: &bytes)
    bytes.append(integer: offset)
    sender.encode(to: &bytes)
    bytes.append(integer: first)
    bytes.append(integer: number)
    for text in [
      name.text, session.service.description, session.name.description, mesh.description,
    ] {
      bytes.append(text: text)
    }
    note.encode(to: &bytes)
    bytes.append(data: batch.bytes)
    if let role {
      bytes.append(text: role.description)
      bytes.append(flag: isVerified)
    }
    return bytes
  }

  package func messageID(_ index: Int) -> MessageID {
    MessageID(sender: sender, number: number, index: index)
  }

  package var firstMessage: ArraySlice<UInt8> { batch.message(at: batch.start) }

  package var file: FileOffer? {
    note.kind == .file ? try? ByteReader.read(Array(firstMessage), FileOffer.init(from:)) : nil
  }

  /// What it says is gone, if it is such news.
  package var forgotten: MessageID? {
    note.kind == .forgotten ? MessageID(String(decoding: firstMessage, as: UTF8.self)) : nil
  }

  /// Whether it is the later of two writes to one key. Even two copies of one write have an order,
  /// so that no box drops the one that another keeps.
  package func supersedes(_ other: Entry) -> Bool {
    (note.version, sender.peer, sender.number, number, id)
      > (other.note.version, other.sender.peer, other.sender.number, other.number, other.id)
  }

  /// Gives a record that time, if its first box knew none.
  package static func date(_ record: inout [UInt8], to time: Int) {
    guard record.count >= 8, record.prefix(8).allSatisfy({ $0 == 0 }) else { return }
    withUnsafeBytes(of: UInt64(max(0, time)).bigEndian) { record.replaceSubrange(0..<8, with: $0) }
  }
}

/// What a shared file is. It is the one message of its entry.
///
/// `size:uint digest:bytes name:text`
package struct FileOffer: Hashable, Sendable {
  package let size: Int
  /// Its SHA-256.
  package let digest: [UInt8]
  package let name: String

  package init(size: Int, digest: [UInt8], name: String) {
    (self.size, self.digest, self.name) = (size, digest, name)
  }

  init(from reader: inout ByteReader) throws(Failure) {
    (size, digest) = try (reader.integer(), reader.digest())
    name = try reader.text(upTo: Limits.labelBytes)
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(integer: size)
    bytes.append(data: digest)
    bytes.append(text: name)
  }

  package var batch: Batch {
    var bytes: [UInt8] = []
    encode(to: &bytes)
    return Batch(bytes, topic: .none)
  }
}

/// What a message is known by on every box, and by those who get it live.
package struct MessageID: Hashable, Sendable, CustomStringConvertible {
  package let sender: Life
  package let number: Int
  /// Its place in that batch.
  package let index: Int

  package init(sender: Life, number: Int, index: Int) {
    (self.sender, self.number, self.index) = (sender, number, index)
  }

  package init?(_ text: String) {
    let parts = text.split(separator: "-", omittingEmptySubsequences: false)
    guard parts.count == 3, let bytes = [UInt8](hex: parts[0]), bytes.count == 24,
      let sender = try? ByteReader.read(bytes, Life.init(from:)), let number = Int(parts[1]),
      let index = Int(parts[2])
    else { return nil }
    self.init(sender: sender, number: number, index: index)
  }

  /// It starts with the sender's ID.
  package var description: String {
    var life: [UInt8] = []
    sender.encode(to: &life)
    return "\(life.hex)-\(number)-\(index)"
  }
}

extension ByteReader {
  static func read<Value>(_ bytes: [UInt8], _ value: (inout ByteReader) throws(Failure) -> Value)
    throws(Failure) -> Value
  {
    try bytes.withUnsafeBufferPointer { bytes throws(Failure) in
      var reader = ByteReader(UnsafeRawBufferPointer(bytes))
      return try value(&reader)
    }
  }

  mutating func digest() throws(Failure) -> [UInt8] {
    let digest = try data(upTo: 32)
    guard digest.count == 32 else { throw .violation("a digest is not 32 bytes") }
    return digest
  }
}
