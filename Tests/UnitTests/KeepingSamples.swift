import EightwayTestKit
import EightwayWire

/// Random frames of keeping.
extension Seeded {
  mutating func entryID() -> EntryID { EntryID(log: integer(), stamp: integer()) }

  mutating func positions() -> Positions {
    (0..<int(0...3)).reduce(into: [:]) { all, _ in
      all[integer()] = Position(messages: integer(), keys: integer())
    }
  }

  mutating func note() -> Note {
    Note(
      pick([.messages, .value, .removal, .receipt, .file])!, key: text(upTo: 255),
      version: integer())
  }

  mutating func entry() -> Entry {
    var entry = Entry(batch(), note: note(), numbers: (integer(), integer()), by: record())
    (entry.id, entry.time, entry.offset) = (entryID(), integer(), integer())
    return entry
  }

  mutating func storeRequest() -> StoreRequest {
    switch int(0...6) {
    case 0: return .note(slot: integer(), note())
    case 1:
      var query = Query()
      (query.kinds, query.last) = (
        Query.Kinds(rawValue: int(0...7)), pick([nil, 0, Limits.queryLast])!
      )
      query.topics = chance(50) ? .everything : .topics([try! Topic(text(upTo: 255))])
      query.positions = chance(50) ? nil : positions()
      query.bookmark = Bookmark(id: entryID(), offset: integer())
      return .read(id: integer(), slot: integer(), query)
    case 2: return .fetch(id: integer(), slot: integer(), entryID(), offset: integer())
    case 3: return .more(id: integer(), bytes: integer())
    case 4: return .stop(id: integer())
    case 5:
      let offer = FileOffer(size: integer(), digest: bytes(32), name: text(upTo: 900))
      return .share(id: integer(), slot: integer(), life: next(), offer)
    default: return .chunk(id: integer(), bytes(pick([0, 300])!))
    }
  }

  mutating func storeAnswer() -> StoreAnswer {
    switch int(0...4) {
    case 0: .clock(integer())
    case 1: .unkept(slot: integer(), count: int(0...999), failure())
    case 2: .data(id: integer(), bytes(pick([0, 300])!))
    case 3: .stored(id: integer(), offset: integer())
    default: .finished(id: integer(), chance(50) ? nil : failure())
    }
  }

  mutating func historyFrame() -> HistoryFrame {
    switch int(-1...5) {
    case -1: .hide([integer(), integer()])
    case 0: .entry(record: entry().record)
    case 1: .part(entryID(), piece())
    case 2: .position(positions())
    case 3: .gap(entryID())
    case 4: .caughtUp
    default: .skip(Run(of: entry(), count: integer()))
    }
  }

  mutating func syncFrame() -> SyncFrame {
    switch int(0...5) {
    case 0:
      var have = Holdings()
      (have.isFaulty, have.isFirst, have.stamp, have.version) = (
        chance(50), chance(50), integer(), integer()
      )
      (have.asks, have.answers, have.files) = (integer(), integer(), integer())
      have.logs = [
        LogSummary(
          log: integer(), head: integer(), newest: integer(), age: integer(), assumedAge: integer())
      ]
      return .have(have)
    case 1:
      let span = Span(log: integer(), after: integer(), through: integer())
      return .pull([span], Bookmark(id: entryID(), offset: integer()))
    case 2: return .want(digest: bytes(32), offset: integer())
    case 3: return .clock(version: integer())
    case 4: return .lack(isFile: chance(50))
    default: return .page(isFile: chance(50), piece())
    }
  }
}
