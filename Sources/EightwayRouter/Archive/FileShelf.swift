import EightwayWire

/// The shared files of a store, each named by its service and its hash. A file is kept while some
/// entry lists it. It arrives as a *draft*, which outlasts connections and restarts.
final class FileShelf {
  struct ID: Hashable, Sendable {
    let service: ServiceType
    let digest: [UInt8]

    var name: String { "\(service).\(digest.hex)" }

    /// Each uploader has a draft of its own. That of a copy from other boxes has none.
    func draft(of uploader: Life?) -> String {
      "\(name).\(uploader.map { "\($0.peer)-\($0.number)" } ?? "copy").part"
    }
  }

  /// How much of a file has come. With all of it, it may take more calls to check its hash.
  struct Progress: Sendable {
    let size: Int
    let isDone: Bool
  }

  private struct Draft {
    var size = 0
    var hashed = 0
    let hash: any RunningHash
    var lastWritten: Int
  }

  private static let mostDrafts = 1024
  private static let hashStep = 4 << 20

  /// The latest that a write has met. The rows may be sound, so it does not fail the job.
  var fault: StoreFault?
  /// The sizes of the files that several entries list, for each entry but the first.
  private(set) var repeatedBytes: [ServiceType: Int] = [:]

  private let storage: any Storage
  private let makeHash: () -> any RunningHash
  private var listed: [ID: (size: Int, entries: Int)] = [:]
  private var present: Set<String> = []
  /// Least lately written first.
  private var drafts = BoundedMap<String, Draft>(capacity: .max)
  private var haveDraftsGrown = false
  /// To be removed once their entries' removal is committed.
  private var unlisted: [ID] = []
  private var changed: [ServiceType: Set<ID>] = [:]

  init(_ storage: any Storage, makeHash: @escaping () -> any RunningHash) {
    (self.storage, self.makeHash) = (storage, makeHash)
  }

  /// Small enough to add up, whatever size another box has stated.
  static func cost(_ size: Int) -> Int { min(size, 1 << 40) }

  // MARK: Following the entries

  /// Every entry's file is then listed again, before `removeUnlisted`.
  func load(now: Int) throws(StoreFault) {
    (listed, present, drafts, unlisted, changed) = ([:], [], .init(capacity: .max), [], [:])
    repeatedBytes = [:]
    for (name, size) in try storage.files().sorted(by: <) {
      if name.hasSuffix(".part") {
        drafts.insert(Draft(size: size, hash: makeHash(), lastWritten: now), for: name)
      } else {
        present.insert(name)
      }
    }
  }

  func removeUnlisted() {
    for name in present.subtracting(listed.keys.map(\.name)) {
      storage.remove(file: name)
      present.remove(name)
    }
  }

  func list(_ offer: FileOffer, in service: ServiceType) {
    let id = ID(service: service, digest: offer.digest)
    if let known = listed[id] { repeatedBytes[service, default: 0] += Self.cost(known.size) }
    listed[id, default: (offer.size, 0)].entries += 1
    changed[service, default: []].insert(id)
  }

  func unlist(_ offer: FileOffer, in service: ServiceType) {
    let id = ID(service: service, digest: offer.digest)
    listed[id]?.entries -= 1
    guard listed[id]?.entries == 0 else {
      repeatedBytes[service, default: 0] -= Self.cost(listed[id]?.size ?? 0)
      return
    }
    listed[id] = nil
    unlisted.append(id)
    changed[service, default: []].insert(id)
  }

  func committed() {
    for id in exchange(&unlisted, with: []) where listed[id] == nil {
      if present.remove(id.name) != nil { storage.remove(file: id.name) }
      discard(id.draft(of: nil))
    }
  }

  /// It is gone from the disk, and is to be copied again.
  func lose(_ name: String) {
    present.remove(name)
    for id in listed.keys where id.name == name { changed[id.service, default: []].insert(id) }
  }

  func report(on service: ServiceType, isWhole: Bool, in report: inout StoreReport.Service) {
    let news = changed.removeValue(forKey: service) ?? []
    for id in isWhole ? Set(listed.keys.filter { $0.service == service }) : news {
      let isHere = present.contains(id.name)
      report.missingFiles.updateValue(isHere ? nil : listed[id]?.size, forKey: id.digest)
      report.hasGainedFile = report.hasGainedFile || isHere
    }
  }

  // MARK: Bytes

  /// The size of a file that some entry lists, and this store lacks.
  func missingSize(of id: ID) -> Int? { present.contains(id.name) ? nil : listed[id]?.size }

  /// Nil if it is not here, and empty past its end.
  func read(_ id: ID, at offset: Int, count: Int) throws(StoreFault) -> [UInt8]? {
    guard present.contains(id.name), let size = listed[id]?.size else { return nil }
    guard case let count = min(count, size - offset), count > 0 else { return [] }
    let bytes = try storage.read(id.name, at: offset, count: count)
    guard bytes.count < count else { return bytes }
    lose(id.name)
    return nil
  }

  /// Adds to a draft if the bytes follow on, and publishes it once it is whole and its hash is right.
  func write(_ bytes: [UInt8], at offset: Int, to id: ID, size: Int, by uploader: Life?, now: Int)
    -> Result<Progress, Failure>
  {
    let name = id.draft(of: uploader)
    var draft = drafts[name] ?? Draft(hash: makeHash(), lastWritten: now)
    do {
      if offset == draft.size, !bytes.isEmpty || size == 0 {
        try storage.append(bytes, to: name)
        if draft.hashed == draft.size { hash(bytes, into: &draft) }
        (draft.size, draft.lastWritten, haveDraftsGrown) = (draft.size + bytes.count, now, true)
      }
      var isCutShort = false
      if draft.hashed < draft.size {
        let count = min(Self.hashStep, draft.size - draft.hashed)
        let earlier = try storage.read(name, at: draft.hashed, count: count)
        hash(earlier, into: &draft)
        isCutShort = earlier.count < count
      }
      guard draft.hashed >= size || draft.size > size || isCutShort else {
        if draft.size > 0 { drafts.insert(draft, for: name) }
        return .success(Progress(size: draft.size, isDone: false))
      }
      defer { discard(name) }
      guard draft.size == size, draft.hash.finish() == id.digest else {
        return .failure(Failure(.damaged, "the file that arrived is not the one that was shared"))
      }
      try storage.publish(name, as: id.name)
    } catch {
      discard(name)
      fault = error
      return .failure(error.failure)
    }
    present.insert(id.name)
    changed[id.service, default: []].insert(id)
    // Its entry may yet be refused.
    unlisted.append(id)
    return .success(Progress(size: size, isDone: true))
  }

  func discard(_ draft: String) {
    drafts.remove(draft)
    storage.remove(file: draft)
  }

  /// Drafts last as long as entries do, and may take as much room again. The idlest go first.
  func expireDrafts(by policies: [ServiceType: KeepPolicy], now: Int) {
    func policy(of draft: String) -> (ServiceType, KeepPolicy)? {
      let service = try? ServiceType(String(draft.prefix { $0 != "." }))
      return service.flatMap { service in policies[service].map { (service, $0) } }
    }
    while let (name, draft) = drafts.oldest,
      case let lifetime = (policy(of: name)?.1 ?? KeepPolicy()).lifetime,
      drafts.count > Self.mostDrafts || now >= draft.lastWritten + Int(lifetime.milliseconds)
    {
      discard(name)
    }
    guard exchange(&haveDraftsGrown, with: false) else { return }
    var sizes: [ServiceType: Int] = [:]
    for (name, draft) in drafts.all.reversed() {
      guard let (service, policy) = policy(of: name) else { continue }
      sizes[service, default: 0] += draft.size
      if sizes[service, default: 0] > policy.size { discard(name) }
    }
  }

  private func hash(_ bytes: [UInt8], into draft: inout Draft) {
    bytes.withUnsafeBytes(draft.hash.add)
    draft.hashed += bytes.count
  }
}
