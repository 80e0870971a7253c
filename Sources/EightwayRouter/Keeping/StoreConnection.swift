import EightwayWire

/// One connection's dealings with the store: its reads, fetches and shares, and the pages that
/// wait to be written to it. It asks for one page at a time, so a slow reader costs little memory.
final class StoreConnection: IdentityHashable {
  /// It holds this in turn, until this is closed.
  let client: PeerConnection
  unowned let keeper: Keeper

  private var downloads: [Int: Download] = [:]
  private var uploads: [Int: Upload] = [:]
  /// Those of its uploads that the store has in hand, with those of uploads that have ended.
  private var writeCount = 0
  private var wanting = Queue<Download>()
  private var isReading = false
  private var pages = Queue<(download: Download, bytes: [UInt8])>()
  private var offset = 0
  private var charges: (output: Charge, input: Charge)
  private var service: KeptService?
  private var writesTold = 0

  init(of client: PeerConnection, keeper: Keeper) {
    (self.client, self.keeper) = (client, keeper)
    let account = client.connection.account
    charges = (Charge(.output, to: account), Charge(.input, to: account))
  }

  var hasWaiting: Bool { !pages.isEmpty }
  var heldBytes: Int { charges.output.bytes + charges.input.bytes }
  private var flow: FlowLimits { keeper.context.flow }

  // MARK: The clock of keys

  /// Nil if its service is not kept.
  func follow(_ new: KeptService?) {
    guard new !== service else { return }
    exchange(&service, with: new)?.connections.remove(self)
    new?.connections.insert((), for: self)
    tellClock()
  }

  func tellClock() {
    guard let service else { return }
    writesTold = service.writesSeen
    client.send(.store(.clock(service.versions.reading(at: keeper.context.now))))
  }

  /// Before a delivery, which may be the live copy of a write that the peer's next is to beat.
  func tellClockIfBehind() { if let service, service.writesSeen != writesTold { tellClock() } }

  // MARK: Requests

  func handle(_ request: StoreRequest) throws(Failure) {
    switch request {
    case .note, .moderate: break
    case .read(let id, let slot, let query): try download(id, on: slot, .history(query))
    case .fetch(let id, let slot, let entry, let offset):
      try download(id, on: slot, .file(entry, offset: offset))
    case .more(let id, let bytes):
      guard let download = downloads[id] else { return }
      download.credit = min(download.credit + bytes, Limits.storeWindow)
      if download.state == .blocked { want(download) }
    case .stop(let id):
      uploads[id]?.discard()
      end(id)
    case .share(let id, let number, let life, let offer):
      guard let slot = try admit(id, on: number) else { return }
      if let failure = keeper.refusal(toShare: offer, from: slot, beside: uploads.count) {
        return finish(id, failure)
      }
      let upload = Upload(id, of: offer, as: life, on: slot, at: self)
      uploads[id] = upload
      upload.write()
    case .chunk(let id, let bytes):
      try uploads[id]?.add(bytes)
      countUploads()
    }
  }

  func finish(_ id: Int, _ failure: Failure?) {
    end(id)
    client.send(.store(.finished(id: id, failure)))
  }

  var hasRoomToWrite: Bool { writeCount < 2 * Limits.shares }

  /// As `StoreQueue.write`, for an upload.
  func write<Value: Sendable>(
    bytes: Int, _ work: @escaping @Sendable (Archive) throws(StoreFault) -> Value,
    then: @escaping (Result<Value, StoreFault>) -> Void
  ) {
    writeCount += 1
    keeper.queue.write(bytes: bytes, work) { [self] result in
      writeCount -= 1
      then(result)
      for (_, upload) in uploads.sorted(by: { $0.key < $1.key }) { upload.write() }
    }
  }

  func countUploads() { charges.input.set(uploads.values.reduce(0) { $0 + $1.heldBytes }) }

  /// After its rights have changed.
  func reviewUploads(on slot: Slot) {
    do { try slot.rights?.checkTransfer(isStream: false) } catch {
      for (id, upload) in uploads.sorted(by: { $0.key < $1.key }) where upload.slot === slot {
        upload.discard()
        finish(id, error)
      }
    }
  }

  /// Its requests end with it, and the peer makes them again when it has joined again.
  func close(_ slot: Slot) {
    for (id, download) in downloads where download.slot === slot { end(id) }
    for (id, upload) in uploads where upload.slot === slot { end(id) }
  }

  func close() {
    follow(nil)
    (wanting, pages) = (Queue(), Queue())
    charges.output.set(0)
  }

  private func admit(_ id: Int, on number: Int) throws(Failure) -> Slot? {
    guard downloads[id] == nil, uploads[id] == nil else {
      throw .violation("request \(id) is in use")
    }
    guard let slot = client.slot(numbered: number) else { return nil }
    if slot.record.session.name.isReserved {
      finish(id, .privateSession)
    } else if downloads.count + uploads.count >= Limits.storeRequests {
      finish(id, Failure(.busy, "a peer may have \(Limits.storeRequests) reads open at once"))
    } else {
      return slot
    }
    return nil
  }

  private func download(_ id: Int, on number: Int, _ source: Download.Source) throws(Failure) {
    guard let slot = try admit(id, on: number) else { return }
    downloads[id] = Download(id, of: source, on: slot, at: self)
  }

  private func end(_ id: Int) {
    downloads.removeValue(forKey: id)?.close()
    uploads.removeValue(forKey: id)?.close()
    if wanting.count > 2 * Limits.storeRequests { wanting.removeAll { $0.state == .closed } }
    countUploads()
  }

  // MARK: Pages

  /// For one that may have something to read.
  func want(_ download: Download) {
    download.state = download.credit > 0 ? .wanting : .blocked
    guard download.state == .wanting else { return }
    wanting.append(download)
    readNext()
  }

  /// The store has answered the one read.
  func add(_ page: [UInt8], for download: Download) {
    isReading = false
    guard !page.isEmpty, download.state != .closed else { return }
    pages.append((download, page))
    charges.output.set(charges.output.bytes + page.count)
    client.hasWaiting = true
    client.connection.needsFlush()
  }

  func readNext() {
    // About two round trips' worth, so that one reader's page does not hold up another's for long.
    let window = client.connection.pacer?.window.size ?? flow.congestion
    let budget =
      client.connection.account.isShortOfOutput
      ? 4 * flow.slice : min(flow.congestion, max(4 * flow.slice, 2 * window))
    while !isReading, charges.output.bytes < budget, let download = wanting.dequeue() {
      isReading = download.state == .wanting && download.read(atMost: budget)
    }
  }

  /// Writes the next part of a page, and returns whether there was one and room for it.
  func serveNext() -> Bool {
    guard let (download, page) = pages.first, client.connection.hasRoom() else { return false }
    let rest = page.count - offset
    let count = download.isWanted ? min(rest, client.cut(rest), flow.batch) : rest
    if download.isWanted {
      let bytes = count == page.count ? page : Array(page[offset..<offset + count])
      client.send(.store(.data(id: download.id, bytes)))
    }
    offset += count
    guard offset == page.count else { return true }
    pages.dequeue()
    offset = 0
    charges.output.set(charges.output.bytes - page.count)
    if download.state == .sent, !pages.contains(where: { $0.download === download }) {
      end(download.id)
    }
    readNext()
    return true
  }
}
