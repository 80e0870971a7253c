/// What a page of history is made of, for a reader or for another box. These frames travel inside
/// the bytes of others.
package enum HistoryFrame: Frame, Hashable {
  /// 0x01
  case entry(record: [UInt8])
  /// 0x02. Part of a record, so that a large one need not start over.
  case part(EntryID, Piece)
  /// 0x03. All up to there has been sent, or was not asked for.
  case position(Positions)
  /// 0x04. What that log had up to that stamp is gone.
  case gap(EntryID)
  /// 0x05
  case caughtUp
  /// 0x06. The reader is to pass over that run.
  case skip(Run)
  /// 0x07. Those messages of the record in the next frame have been forgotten.
  case hide([Int])

  package static func decode(type: UInt8, from r: inout ByteReader) throws(Failure) -> Self? {
    switch type {
    case 0x01: try .entry(record: r.data(upTo: Limits.batchBytes))
    case 0x02: try .part(EntryID(from: &r), Piece(from: &r))
    case 0x03: try .position(Positions(from: &r))
    case 0x04: try .gap(EntryID(from: &r))
    case 0x05: .caughtUp
    case 0x06: try .skip(Run(from: &r))
    case 0x07: try .hide(r.list(upTo: 65_536) { r throws(Failure) in try r.integer() })
    default: nil
    }
  }

  package func encode(to outbox: inout Outbox) {
    switch self {
    case .entry(let record): outbox.frame(0x01) { $0.append(data: record) }
    case .part(let id, let piece):
      outbox.frame(0x02) {
        id.encode(to: &$0)
        piece.encodeHeader(to: &$0)
        $0.append(data: piece.bytes)
      }
    case .position(let positions): outbox.frame(0x03) { positions.encode(into: &$0) }
    case .gap(let id): outbox.frame(0x04, id.encode)
    case .hide(let indices):
      outbox.frame(0x07, integers: indices.count) {
        for index in indices { $0.append(integer: index) }
      }
    case .caughtUp: outbox.frame(0x05) { _ in }
    case .skip(let run): outbox.frame(0x06, run.encode)
    }
  }
}

/// How much of one large record its reader has. An offset of 0 stands for none.
package struct Bookmark: Hashable, Sendable {
  package static let none = Bookmark(id: EntryID(log: 0, stamp: 0), offset: 0)

  package let id: EntryID
  package let offset: Int

  package init(id: EntryID, offset: Int) { (self.id, self.offset) = (id, offset) }

  init(from reader: inout ByteReader) throws(Failure) {
    (id, offset) = try (EntryID(from: &reader), reader.integer())
  }

  func encode(to bytes: inout [UInt8]) {
    id.encode(to: &bytes)
    bytes.append(integer: offset)
  }
}

/// Puts the parts of a record together, from whichever boxes they come.
package struct PartialRecord: Sendable {
  private var id = Bookmark.none.id
  private var parts = Reassembly()

  package init() {}

  package var bookmark: Bookmark { Bookmark(id: id, offset: parts.count) }

  /// Returns the record once it is whole.
  package mutating func add(_ piece: Piece, of id: EntryID) throws(Failure) -> [UInt8]? {
    let isNext = piece.offset == 0 || exchange(&self.id, with: id) == id
    self.id = id
    if isNext, let whole = parts.add(piece) { return whole }
    guard isNext, parts.count > 0 else {
      parts = Reassembly()
      throw .violation("a part of a record does not follow on")
    }
    return nil
  }
}
