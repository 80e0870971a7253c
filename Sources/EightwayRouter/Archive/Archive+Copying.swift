import EightwayWire

/// A store's two ends of a pull: the page that it gives another box, and one that it takes.
extension Archive {
  /// What was asked of another box, with what that had said of each log.
  struct Pull: Sendable {
    var spans: [Span] = []
    var logs: [LogID: StoreReport.Log] = [:]
    /// The large record that an earlier page left unfinished.
    var partial = PartialRecord()
  }

  /// Entries go in the order of their stamps, so that a sender's stay in order across logs.
  func page(of type: ServiceType, spans: [Span], from bookmark: Bookmark, budget: Int)
    throws(StoreFault) -> [UInt8]?
  {
    let service = self[type]
    guard !service.hasExpiredRows else { return nil }
    let known = spans.compactMap { span in service.logs[span.log].map { (span: span, log: $0) } }
    let sources = known.map { span, log in
      RowMerge.Source(span.log, by: .all, past: max(span.after, log.floor), through: span.through)
    }
    var writer = try PageWriter(sources, from: bookmark, budget: budget, in: self)
    var (positions, gaps) = (Positions(), [HistoryFrame]())
    for (span, log) in known {
      let reach = writer.reach(in: span.log, head: min(log.head, span.through))
      guard reach > span.after else { continue }
      positions[span.log] = Position(messages: reach)
      if log.lost > span.after {
        gaps.append(.gap(EntryID(log: span.log, stamp: min(reach, log.lost))))
      }
    }
    return writer.bytes(between: gaps, and: [.position(positions)])
  }

  /// Returns what is left unfinished, or what is wrong with the page.
  func take(page: [UInt8], of type: ServiceType, for pull: Pull) throws(StoreFault)
    -> Result<PartialRecord, Failure>
  {
    var contents: Page
    do { contents = try Page(page, of: type, for: pull) } catch { return .failure(error) }
    let service = self[type]
    // This store may have been set aside since it asked.
    let spans = pull.spans.filter { $0.after <= service.logs[$0.log]?.head ?? 0 }
    guard let policy = job.policies[type], spans.count == pull.spans.count else {
      return .success(PartialRecord())
    }
    let logsWithEntries = Set(contents.entries.map(\.entry.id.log))
    for span in spans {
      guard let log = pull.logs[span.log], contents.heads[span.log] != nil else { continue }
      // A box whose date has leapt has dropped all that it had, so its guess is not passed on.
      let guess = logsWithEntries.contains(span.log) ? runTime(at: log.assumedBorn) : nil
      service.adopt(span.log, born: runTime(at: log.born), assumedBorn: guess ?? .max)
      if let guess { service.correct(span.log, assumedBorn: guess) }
      if contents.gaps[span.log] ?? 0 <= service.logs[span.log]?.head ?? 0 {
        contents.gaps[span.log] = nil
      }
    }
    for (entry, record) in contents.entries
    where entry.id.stamp > service.logs[entry.id.log]?.head ?? .max {
      if service.hasExpired(entry, by: policy) {
        service.advance(
          entry.id.log, to: entry.id.stamp, newest: entry.offset, lost: entry.id.stamp)
      } else {
        try service.add(entry, record: record)
      }
    }
    for (id, head) in contents.heads {
      let newest = pull.logs[id].flatMap { $0.head == head ? $0.newest : nil } ?? 0
      service.advance(id, to: head, newest: newest, lost: min(head, contents.gaps[id] ?? 0))
    }
    return .success(contents.partial)
  }

  /// A page from another box, checked against what was asked for.
  private struct Page {
    var entries: [(entry: Entry, record: [UInt8])] = []
    var heads: [LogID: Int] = [:]
    var gaps: [LogID: Int] = [:]
    var partial: PartialRecord

    init(_ bytes: [UInt8], of service: ServiceType, for pull: Pull) throws(Failure) {
      partial = pull.partial
      var reader = FrameReader()
      for frame in try reader.all(HistoryFrame.self, in: bytes) {
        switch frame {
        case .entry(let record): entries.append((try Entry(record: record), record))
        case .part(let id, let piece):
          guard let record = try partial.add(piece, of: id) else { break }
          entries.append((try Entry(record: record), record))
        case .position(let positions): heads = positions.mapValues(\.messages)
        case .gap(let id): gaps[id.log] = id.stamp
        case .caughtUp, .skip, .hide: break
        }
      }
      let ends = Dictionary(pull.spans.map { ($0.log, $0.through) }, uniquingKeysWith: max)
      guard heads.allSatisfy({ $1 <= ends[$0] ?? -1 }),
        zip(entries, entries.dropFirst()).allSatisfy({ $0.entry.id < $1.entry.id }),
        entries.allSatisfy({
          $0.entry.session.service == service && $0.entry.id.stamp <= heads[$0.entry.id.log] ?? -1
        })
      else { throw .violation("a page is not what was asked for") }
    }
  }
}
