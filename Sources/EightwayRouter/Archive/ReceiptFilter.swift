import EightwayWire

/// Anyone may send receipts, whatever its rights. So only one is stored for each reader of a file
/// that is listed, or they would be a way to push out the history.
struct ReceiptFilter {
  private struct Receipt: Hashable {
    let file: MessageID
    let reader: Subject
  }

  /// With how many entries each has.
  private var files: [MessageID: Int] = [:]
  private var stored = BoundedMap<Receipt, Void>(capacity: 65_536)

  mutating func count(file: Entry, as sign: Int) {
    let count = files[file.messageID(0), default: 0] + sign
    files[file.messageID(0)] = count > 0 ? count : nil
  }

  mutating func isNews(_ topic: Topic, from reader: MemberRecord) -> Bool {
    guard let file = MessageID(topic.text), files[file] != nil else { return false }
    let receipt = Receipt(
      file: file, reader: reader.fields.pass.map(Subject.pass) ?? .peer(reader.life.peer))
    defer { stored.insert((), for: receipt) }
    return stored[receipt] == nil
  }
}
