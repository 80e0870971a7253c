import EightwayWire

/// One file that a peer is sharing, on its way to the disk.
final class Upload {
  private(set) var slot: Slot?

  private let id: Int
  private let offer: FileOffer
  private let sender: MemberRecord
  private var connection: StoreConnection?
  /// How much the store has. Nil until it has said.
  private var stored: Int?
  private var writing: Int?
  private var pending: [UInt8] = []

  init(
    _ id: Int, of offer: FileOffer, as life: UInt64, on slot: Slot, at connection: StoreConnection
  ) {
    var sender = slot.record
    sender.life = Life(peer: slot.life.peer, number: life)
    (self.id, self.offer, self.sender) = (id, offer, sender)
    (self.slot, self.connection) = (slot, connection)
  }

  var heldBytes: Int { pending.count + (writing ?? 0) }

  func close() { (slot, connection, pending) = (nil, nil, []) }

  func add(_ bytes: [UInt8]) throws(Failure) {
    guard let stored, heldBytes + bytes.count <= min(Limits.storeWindow, offer.size - stored) else {
      throw .violation("more of a file is sent than was asked for")
    }
    pending += bytes
    write()
  }

  /// Gives the store all that has come, if it is done with the last.
  func write() {
    guard writing == nil, let connection, connection.hasRoomToWrite,
      !pending.isEmpty || stored == nil || stored == offer.size
    else { return }
    let (bytes, offset, offer, sender) = (exchange(&pending, with: []), stored ?? 0, offer, sender)
    writing = bytes.count
    connection.write(bytes: bytes.count) { archive throws(StoreFault) in
      try archive.share(bytes, at: offset, of: offer, by: sender)
    } then: { [self] result in
      writing = nil
      wrote(result.mapError(\.failure).flatMap { $0 }, expecting: stored.map { $0 + bytes.count })
    }
  }

  /// For one that its peer has given up.
  func discard() {
    guard writing != nil || stored != nil else { return }
    let draft = FileShelf.ID(service: sender.session.service, digest: offer.digest)
      .draft(of: sender.life)
    connection?.write(bytes: 0) {
      $0.files.discard(draft)
    } then: { _ in
    }
  }

  private func wrote(_ result: Result<FileShelf.Progress, Failure>, expecting size: Int?) {
    guard let connection else { return }
    switch result {
    case .failure(let failure): connection.finish(id, failure)
    case .success(let progress) where progress.isDone: connection.finish(id, nil)
    case .success(let progress) where progress.size != size ?? progress.size:
      connection.finish(id, Failure(.notKept, "the box has no room for more unfinished files"))
    case .success(let progress):
      if exchange(&stored, with: progress.size) != progress.size {
        connection.client.send(.store(.stored(id: id, offset: progress.size)))
      }
      write()
      connection.countUploads()
    }
  }
}
