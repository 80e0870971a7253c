/// What a box has of one log. Ages are in milliseconds, so no two clocks are ever compared.
///
/// `log:uint head:uint newest:uint age:uint assumedAge:uint`
package struct LogSummary: Hashable, Sendable {
  package let log: LogID
  /// The stamp up to which it has, or has dropped, every entry.
  package let head: Int
  /// The offset of the newest entry.
  package let newest: Int
  /// Since the log began: as long as some box has seen pass, and with the time that this box
  /// believes it was off.
  package let age: Int
  package let assumedAge: Int

  package init(log: LogID, head: Int, newest: Int, age: Int, assumedAge: Int) {
    (self.log, self.head, self.newest) = (log, head, newest)
    (self.age, self.assumedAge) = (age, assumedAge)
  }
}

/// The entries of one log that a box asks for: those above `after`, up to `through`.
package struct Span: Hashable, Sendable {
  package let log: LogID
  package let after: Int
  package let through: Int

  package init(log: LogID, after: Int, through: Int) {
    (self.log, self.after, self.through) = (log, after, through)
  }
}

/// What one box tells another of its store.
///
/// `faulty:bool first:bool stamp:uint version:uint asks:uint answers:uint files:uint [summary]`
package struct Holdings: Hashable, Sendable {
  package var isFaulty = false
  /// It lists every log. Later ones list only what has changed.
  package var isFirst = false
  /// Its two clocks: for the order of entries, and for that of writes to a key.
  package var stamp = 0
  package var version = 0
  /// When `asks` rises, the other box sends its holdings at once, with that number in `answers`.
  package var asks = 0
  package var answers = 0
  /// It rises when the box gains a file.
  package var files = 0
  package var logs: [LogSummary] = []

  package init() {}

  init(from r: inout ByteReader) throws(Failure) {
    (isFaulty, isFirst) = try (r.flag(), r.flag())
    (stamp, version, asks, answers) = try (r.integer(), r.integer(), r.integer(), r.integer())
    files = try r.integer()
    logs = try r.list(upTo: Limits.logs) { r throws(Failure) in
      try LogSummary(
        log: r.integer(), head: r.integer(), newest: r.integer(), age: r.integer(),
        assumedAge: r.integer())
    }
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(flag: isFaulty)
    bytes.append(flag: isFirst)
    let fields = [stamp, version, asks, answers, files, logs.count]
    for integer in fields + logs.flatMap({ [$0.log, $0.head, $0.newest, $0.age, $0.assumedAge] }) {
      bytes.append(integer: integer)
    }
  }
}

/// How two boxes that keep a service bring each other up to date. In a channel, each frame is of
/// its type, with `service:text` before its fields.
package enum SyncFrame: Hashable, Sendable {
  /// 0x97
  case have(Holdings)
  /// 0x98. `[log:uint after:uint through:uint] bookmark`. The answer is a page of `HistoryFrame`s.
  case pull([Span], Bookmark)
  /// 0x99. The answer is the next bytes of that file.
  case want(digest: [UInt8], offset: Int)
  /// 0x9A. It goes ahead of the live copy of a write to a key.
  case clock(version: Int)
  /// 0x9B. It cannot answer that `pull` or `want` now.
  case lack(isFile: Bool)
  /// 0xA7. Part of an answer.
  case page(isFile: Bool, Piece)

  static func decode(type: UInt8, from r: inout ByteReader) throws(Failure) -> Self? {
    switch type {
    case 0x97: try .have(Holdings(from: &r))
    case 0x98:
      try .pull(
        r.list(upTo: Limits.logs) { r throws(Failure) in
          try Span(log: r.integer(), after: r.integer(), through: r.integer())
        }, Bookmark(from: &r))
    case 0x99: try .want(digest: r.digest(), offset: r.integer())
    case 0x9A: try .clock(version: r.integer())
    case 0x9B: try .lack(isFile: r.flag())
    case 0xA7: try .page(isFile: r.flag(), Piece(from: &r))
    default: nil
    }
  }

  func encode(for service: ServiceType, to outbox: inout Outbox) {
    func frame(_ type: UInt8, ending: [UInt8]? = nil, _ fields: (inout [UInt8]) -> Void) {
      outbox.frame(type, ending: ending) {
        $0.append(text: service.description)
        fields(&$0)
      }
    }
    switch self {
    case .have(let holdings): frame(0x97, holdings.encode)
    case .pull(let spans, let bookmark):
      frame(0x98) {
        $0.append(integer: spans.count)
        for integer in spans.flatMap({ [$0.log, $0.after, $0.through] }) {
          $0.append(integer: integer)
        }
        bookmark.encode(to: &$0)
      }
    case .want(let digest, let offset):
      frame(0x99) {
        $0.append(data: digest)
        $0.append(integer: offset)
      }
    case .clock(let version): frame(0x9A) { $0.append(integer: version) }
    case .lack(let isFile): frame(0x9B) { $0.append(flag: isFile) }
    case .page(let isFile, let piece):
      frame(0xA7, ending: piece.bytes) {
        $0.append(flag: isFile)
        piece.encodeHeader(to: &$0)
      }
    }
  }
}
