import EightwayWire

/// Taking one message or file out of a store. The news of that is an entry, so it reaches other
/// boxes and readers as any other does, and each box removes its own copies when it stores that.
extension Archive {
  /// Returns what was done, for the log, or nil if it had been done before.
  func forget(_ id: MessageID, by moderator: Moderator) throws(StoreFault) -> Result<
    String?, Failure
  > {
    let service = self[moderator.service]
    let wasForgotten = service.forgotten.contains(id)
    var deed: String?
    // Whoever shares a file picks its ID, and so can use one in several sessions.
    for name in service.sessionNumbers.keys.sorted(by: { $0.description < $1.description })
    where moderator.allows(name) {
      guard let target = try service.copies(of: id, in: name).first?.entry,
        !wasForgotten || target.file != nil
      else { continue }
      var sender = moderator.record
      // So that it is seen by exactly those who could see the message.
      (sender.session, sender.mesh) = (target.session, target.mesh)
      sender.life = Life(peer: sender.life.peer, number: random())
      let batch = Batch(Array(id.description.utf8), topic: target.batch.topic)
      if let failure = try append(Entry(batch, note: Note(.forgotten), numbers: (1, 1), by: sender))
      {
        return .failure(failure)
      }
      let what = target.file.map { "the file \($0.name.quoted)" } ?? "a message"
      deed = "removed \(what) of \(target.name.text.quoted) from \(target.session) (\(id))"
    }
    guard deed == nil, !wasForgotten else { return .success(deed) }
    return .failure(
      Failure(
        .notKept, "the box has no such message or file in a session that this pass may moderate"))
  }
}

/// The messages that a service's entries say are gone.
struct ForgottenMessages {
  /// By the fingerprint of their rows, so that other rows need not be read to tell.
  private var byFingerprint: [Int: [MessageID]] = [:]

  var isEmpty: Bool { byFingerprint.isEmpty }

  func contains(_ id: MessageID) -> Bool {
    byFingerprint[Row.fingerprint(id.sender, id.number)]?.contains(id) == true
  }

  func mayConcern(_ row: Row) -> Bool { !isEmpty && byFingerprint[row.fingerprint] != nil }

  func indices(in entry: Entry) -> Set<Int> {
    guard !isEmpty, entry.canBeForgotten else { return [] }
    let ids = byFingerprint[Row.fingerprint(entry.sender, entry.number)] ?? []
    return Set(ids.filter { $0.sender == entry.sender && $0.number == entry.number }.map(\.index))
  }

  /// Two boxes may each have been told of one message, so it may be here twice.
  mutating func insert(_ id: MessageID) {
    byFingerprint[Row.fingerprint(id.sender, id.number), default: []].append(id)
  }

  mutating func remove(_ id: MessageID) {
    let key = Row.fingerprint(id.sender, id.number)
    if let place = byFingerprint[key]?.firstIndex(of: id) { byFingerprint[key]?.remove(at: place) }
    if byFingerprint[key]?.isEmpty == true { byFingerprint[key] = nil }
  }
}

extension Entry {
  /// A key is not, since its older value could then come back from another box.
  var canBeForgotten: Bool { note.kind == .messages || note.kind == .file }
}
