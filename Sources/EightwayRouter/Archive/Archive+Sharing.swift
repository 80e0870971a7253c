import EightwayWire

/// What a store does for the peers that share files, and for those that fetch them.
extension Archive {
  enum Fetched: Sendable {
    case bytes([UInt8], isLast: Bool)
    /// The entry or its file is still on its way from another box.
    case notYet
    case gone
  }

  /// Takes the next bytes of a shared file, and with the last of them stores its entry.
  func share(_ bytes: [UInt8], at offset: Int, of offer: FileOffer, by sender: MemberRecord)
    throws(StoreFault) -> Result<FileShelf.Progress, Failure>
  {
    guard finishedShares[sender.life] == nil else {
      return .success(FileShelf.Progress(size: offer.size, isDone: true))
    }
    // It is sent even if the box has it, or knowing a hash would be enough to read any file.
    let id = FileShelf.ID(service: sender.session.service, digest: offer.digest)
    let result = files.write(bytes, at: offset, to: id, size: offer.size, by: sender.life, now: now)
    guard case .success(let progress) = result, progress.isDone else { return result }
    let entry = Entry(offer.batch, note: Note(.file), numbers: (1, 1), by: sender)
    if let failure = try append(entry) { return .failure(failure) }
    finishedShares.insert((), for: sender.life)
    return result
  }

  func fetch(_ id: EntryID, at offset: Int, count: Int, in view: View) throws(StoreFault) -> Fetched
  {
    guard view.services.contains(where: { self[$0].logs[id.log]?.head ?? -1 >= id.stamp }) else {
      return .notYet
    }
    let rows = try storage.scan(id.log, by: .files, past: id.stamp - 1, isAscending: true, limit: 1)
    guard let row = rows.first, row.id == id, case let entry = try entry(of: row), view.sees(entry),
      let offer = entry.file
    else { return .gone }
    let file = FileShelf.ID(service: entry.session.service, digest: offer.digest)
    guard let bytes = try files.read(file, at: offset, count: count) else { return .notYet }
    return .bytes(bytes, isLast: offset + bytes.count >= offer.size)
  }
}
