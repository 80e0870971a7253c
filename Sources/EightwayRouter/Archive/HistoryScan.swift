import EightwayWire

/// What one member may read: whatever it could hear live.
struct View: Hashable, Sendable {
  let session: SessionID
  /// Those that lead to its seat.
  let bridges: [Bridge]
  /// The kept services that it hears, and those that hear it, whose peers may fetch its files.
  let services: [ServiceType]
  let audiences: [ServiceType]

  init(of member: MemberRecord, under policy: Policy) {
    func kept(_ others: [ServiceType]) -> [ServiceType] {
      Set(others + [member.session.service]).filter { policy.service($0)?.keep != nil }
        .sorted { $0.description < $1.description }
    }
    session = member.session
    bridges = policy.bridges.filter {
      $0.to.matches(member.session) && $0.to.matches(mesh: member.mesh)
    }
    services = kept(bridges.map(\.from.service))
    audiences = kept(policy.bridges.filter { $0.from.matches(member.session) }.map(\.to.service))
  }

  func sees(_ other: SessionID) -> Bool {
    other == session || bridges.contains { $0.from.matches(other) }
  }

  /// The topics that it may see of a session. They are exact unless they depend on the sender's mesh.
  func reach(from other: SessionID) -> (topics: Reach, isExact: Bool) {
    guard other != session else { return (.everything, true) }
    var (topics, isExact) = (Reach.nothing, true)
    for bridge in bridges where bridge.from.matches(other) {
      topics.formUnion(bridge.reach)
      isExact = isExact && bridge.from.isWholeSession
    }
    return (topics, isExact)
  }

  func sees(_ entry: Entry) -> Bool {
    entry.session == session
      || bridges.contains {
        $0.from.matches(entry.session) && $0.from.matches(mesh: entry.mesh)
          && $0.reach.allows(entry.batch.topic)
      }
  }
}

/// Makes the next page for one reader of history.
struct HistoryScan {
  struct Page {
    var bytes: [UInt8] = []
    /// It goes on from the end of this page.
    var query: Query
    /// Nothing more is kept for it at present.
    var isComplete = false
  }

  /// With more scans than this for each log, one scan of the whole log is quicker.
  private static let mostScans = 256

  private let archive: Archive
  private let view: View
  private let query: Query
  private let reader: NodeID
  private var logs: [LogID: Catalog.Log] = [:]
  private var indices: [ServiceType: [Row.Index]] = [:]
  /// For each session that it sees, whether the index alone says which of its rows are wanted.
  private var isIndexed: [Int: Bool] = [:]
  private var isExpiring = false
  private var forgotten: [ForgottenMessages] = []

  init(for query: Query, of reader: NodeID, in view: View, from archive: Archive) {
    (self.archive, self.view, self.query, self.reader) = (archive, view, query, reader)
    for type in query.kinds.contains(.receipts) ? view.audiences : view.services {
      logs.merge(archive[type].logs) { first, _ in first }
      isExpiring = isExpiring || archive[type].hasExpiredRows
      if !archive[type].forgotten.isEmpty { forgotten.append(archive[type].forgotten) }
      plan(archive[type])
    }
  }

  /// `passed` has heads up to which there is known to be nothing for this reader.
  func page(budget: Int, passed: [LogID: Int]) throws(StoreFault) -> Page {
    var page = Page(query: query)
    guard !isExpiring else { return page }
    var opening: [HistoryFrame] = []
    var positions = if let known = query.positions { known } else { try start(&opening) }
    // A box that is behind may show an older value of a key, and must then show the newer again.
    for (log, position) in positions where position.keys > logs[log]?.head ?? 0 {
      positions[log]?.keys = logs[log]?.head ?? 0
    }
    for (log, head) in passed where head <= logs[log]?.head ?? 0 {
      positions[log, default: Position()].raise(to: head)
    }
    let moved = positions.filter { query.positions?[$0] != $1 }
    if !moved.isEmpty || query.positions == nil { opening += HistoryFrame.positions(moved) }

    var writer = try PageWriter(
      sources(after: positions), from: query.bookmark, budget: budget, in: archive,
      isWanted: { row throws(StoreFault) in
        guard row.id.stamp > positions[row.id.log]?[isKeyed: row.shelf == .keys] ?? 0 else {
          return false
        }
        return try isWanted(row)
      }, date: archive.job.date.map { date in { date - age(of: $0) } }, hidden: hidden)

    var (changed, gaps) = (Positions(), [EntryID]())
    for (id, log) in logs {
      let before = positions[id] ?? Position()
      var after = before
      after.raise(to: writer.reach(in: id, head: log.head))
      guard after != before else { continue }
      (positions[id], changed[id]) = (after, after)
      if before.messages < log.lost, log.lost <= after.messages {
        gaps.append(EntryID(log: id, stamp: log.lost))
      }
    }
    page.bytes = writer.bytes(
      between: opening + gaps.sorted().map(HistoryFrame.gap),
      and: changed.isEmpty ? [] : HistoryFrame.positions(changed))
    (page.query.positions, page.query.bookmark) = (positions, writer.bookmark)
    page.isComplete = writer.isComplete
    return page
  }

  private var shelves: [Row.Shelf] {
    guard !query.kinds.contains(.receipts) else { return [.receipts] }
    return (query.kinds.contains(.messages) ? [.messages] : [])
      + (query.kinds.contains(.state) ? [.keys] : [])
  }

  private mutating func plan(_ service: ServiceArchive) {
    var scans: [(session: Int, topics: Reach, isExact: Bool)] = []
    if shelves == [.receipts] {
      let topic = (try? Topic(reader.description)) ?? Topic.none
      scans =
        service.sessionNumbers[ServiceArchive.receipts].map { [($0, .topics([topic]), true)] } ?? []
    } else {
      let names = view.bridges.isEmpty ? [view.session.name] : Array(service.sessionNumbers.keys)
      for name in names {
        let (topics, isExact) = view.reach(from: SessionID(service: service.type, name: name))
        guard topics != .nothing, let session = service.sessionNumbers[name] else { continue }
        scans.append((session, topics.intersection(query.topics), isExact))
      }
    }
    let listed = scans.lazy.flatMap { [shelves] session, reach, _ in
      let topics: [Topic?] =
        switch reach {
        case .nothing: []
        case .everything: [nil]
        case .topics(let listed): listed.map { $0 }
        }
      return shelves.flatMap { shelf in topics.map { Row.Index.session(session, shelf, $0) } }
    }
    let first = Array(listed.prefix(Self.mostScans + 1))
    let isFew = first.count <= Self.mostScans
    for (session, topics, isExact) in scans {
      isIndexed[session] = isExact && (isFew || topics == .everything)
    }
    indices[service.type] = isFew ? first : [.all]
  }

  private func sources(after positions: Positions) -> [RowMerge.Source] {
    logs.flatMap { id, log -> [RowMerge.Source] in
      let position = positions[id] ?? Position()
      guard min(position.messages, position.keys) < log.head else { return [] }
      return (indices[log.service] ?? []).compactMap { index in
        var stamp = min(position.messages, position.keys)
        if case .session(_, let shelf, _) = index { stamp = position[isKeyed: shelf == .keys] }
        stamp = max(stamp, log.floor)
        return stamp < log.head ? RowMerge.Source(id, by: index, past: stamp) : nil
      }
    }
  }

  private func isWanted(_ row: Row) throws(StoreFault) -> Bool {
    let kind: Query.Kinds =
      row.shelf == .keys ? .state : row.shelf == .messages ? .messages : .receipts
    guard let isIndexed = isIndexed[row.session], query.kinds.contains(kind) else { return false }
    guard !isIndexed else { return true }
    let entry = try archive.entry(of: row)
    return query.topics.allows(entry.batch.topic) && view.sees(entry)
  }

  /// Where a new reader begins: at the oldest that is kept, or so many messages from the end.
  private func start(_ frames: inout [HistoryFrame]) throws(StoreFault) -> Positions {
    // A gap makes a reader of keys start again, so it must not meet one that was there already.
    var positions = logs.mapValues {
      Position(messages: query.kinds == .state ? max($0.floor, $0.lost) : $0.floor, keys: $0.floor)
    }
    guard var wanted = query.last else { return positions }
    let sources = logs.filter { $1.floor < $1.head }.flatMap { id, log in
      (indices[log.service] ?? []).compactMap { index -> RowMerge.Source? in
        if case .session(_, .keys, _) = index { return nil }
        return RowMerge.Source(id, by: index, past: log.head + 1)
      }
    }
    var rows = RowMerge(sources, isAscending: false, in: archive.storage)
    var (first, counted) = (EntryID(log: .max, stamp: .max), Set<Int>())
    for _ in 0..<2 * Limits.queryLast where wanted > 0 {
      guard let row = try rows.next() else { return positions }
      first = row.id
      guard row.shelf != .keys, try isWanted(row), counted.insert(row.fingerprint).inserted else {
        continue
      }
      wanted -= row.messages
      if wanted < 0 { frames.append(.skip(Run(of: try archive.entry(of: row), count: -wanted))) }
    }
    for (id, log) in logs {
      let before = id < first.log ? first.stamp : first.stamp - 1
      positions[id]?.messages = max(log.floor, min(log.head, before))
    }
    return positions
  }

  private func hidden(in row: Row) throws(StoreFault) -> [Int] {
    guard let forgotten = forgotten.first(where: { $0.mayConcern(row) }) else { return [] }
    return forgotten.indices(in: try archive.entry(of: row)).sorted()
  }

  private func age(of row: Row) -> Int {
    archive.now - (logs[row.id.log]?.birth(ofEntryAt: row.offset) ?? archive.now)
  }
}
