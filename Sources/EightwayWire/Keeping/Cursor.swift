/// How far a reader has got in one log. Keys are counted apart, since they may be read again.
package struct Position: Hashable, Sendable {
  package var messages: Int
  package var keys: Int

  package init(messages: Int = 0, keys: Int = 0) { (self.messages, self.keys) = (messages, keys) }

  package subscript(isKeyed isKeyed: Bool) -> Int {
    get { isKeyed ? keys : messages }
    set { if isKeyed { keys = newValue } else { messages = newValue } }
  }

  package mutating func raise(to stamp: Int) {
    (messages, keys) = (max(messages, stamp), max(keys, stamp))
  }
}

package typealias Positions = [LogID: Position]

extension Positions {
  /// `[log:uint messages:uint keys:uint]`
  init(from reader: inout ByteReader) throws(Failure) {
    let pairs = try reader.list(upTo: Limits.logs) { r throws(Failure) in
      try (r.integer(), Position(messages: r.integer(), keys: r.integer()))
    }
    self.init(pairs) { _, last in last }
  }

  func encode(into bytes: inout [UInt8]) {
    bytes.append(integer: count)
    for (log, position) in sorted(by: { $0.key < $1.key }) {
      for integer in [log, position.messages, position.keys] { bytes.append(integer: integer) }
    }
  }
}

/// All that a sender had kept from batch `first` up to batch `last`, and `count` messages of that.
package struct Run: Hashable, Sendable {
  package let sender: Life
  package let first: Int
  package let last: Int
  package let count: Int

  package init(of entry: Entry, count: Int) {
    (sender, first, last, self.count) = (entry.sender, entry.first, entry.number, count)
  }

  init(from r: inout ByteReader) throws(Failure) {
    (sender, first, last, count) = try (Life(from: &r), r.integer(), r.integer(), r.integer())
  }

  func encode(to bytes: inout [UInt8]) {
    sender.encode(to: &bytes)
    for integer in [first, last, count] { bytes.append(integer: integer) }
  }
}

/// What a reader has had. The positions tell any box where to go on. A sender that failed over may
/// have one message in two logs, so the runs say what has been had of each sender.
///
/// As text: `ewc1-`, and in hexadecimal `started:bool positions [run]`. Once it is bound to
/// what it reads, `session:text topics:reach` follow.
package struct Cursor: CustomStringConvertible {
  private typealias Scope = (session: String, topics: Reach)

  private static let prefix = "ewc1-"
  private static let mostSenders = 4096
  private static let runsPerSender = 16

  /// Nil until a box has said where the reader starts.
  package private(set) var positions: Positions?
  private var runs = BoundedMap<Life, [Run]>(capacity: Self.mostSenders)
  private var scope: Scope?

  package init() {}

  package init(parsing text: String) throws(Failure) {
    func read(_ r: inout ByteReader) throws(Failure) -> (Bool, Positions, [Run], Scope?) {
      try (
        r.flag(), Positions(from: &r),
        r.list(upTo: Self.mostSenders * Self.runsPerSender, Run.init(from:)),
        r.remaining > 0 ? (r.text(), Reach(from: &r)) : nil
      )
    }
    guard text.hasPrefix(Self.prefix),
      let bytes = [UInt8](hex: String(text.dropFirst(Self.prefix.count))),
      let (isStarted, positions, runs, scope) = try? ByteReader.read(bytes, read)
    else { throw Failure(.invalid, "this is not a whole cursor, which starts with \(Self.prefix)") }
    (self.positions, self.scope) = (isStarted ? positions : nil, scope)
    for run in runs { add(run) }
  }

  package var description: String {
    var bytes: [UInt8] = []
    bytes.append(flag: positions != nil)
    (positions ?? [:]).encode(into: &bytes)
    let all = runs.values.joined()
    bytes.append(integer: all.count)
    for run in all { run.encode(to: &bytes) }
    if let scope {
      bytes.append(text: scope.session)
      scope.topics.encode(to: &bytes)
    }
    return Self.prefix + bytes.hex
  }

  /// Its positions pass over all that it was not asked for, so it cannot serve to read anything else.
  package mutating func bind(to session: SessionID, topics: Reach) throws(Failure) {
    func listed(_ reach: Reach) -> Set<Topic>? {
      if case .topics(let topics) = reach { Set(topics) } else { reach == .nothing ? [] : nil }
    }
    if let scope, scope.session != session.description || listed(scope.topics) != listed(topics) {
      throw Failure(
        .invalid,
        "a cursor is for one session and one list of topics, and this one was made for "
          + (scope.session == session.description ? "other topics of " : "") + scope.session.quoted)
    }
    scope = (session.description, topics)
  }

  /// How many of the entry's messages have been had, from this log or another.
  package func had(of entry: Entry) -> Int {
    (runs[entry.sender] ?? []).reduce(0) { most, run in
      guard run.first <= entry.number, entry.number <= run.last else { return most }
      return entry.number < run.last ? .max : max(most, run.count)
    }
  }

  package mutating func add(_ run: Run) {
    var known = runs[run.sender] ?? []
    if let place = known.firstIndex(where: { $0.first == run.first }) {
      if (run.last, run.count) > (known[place].last, known[place].count) { known[place] = run }
    } else {
      known = known.suffix(Self.runsPerSender - 1) + [run]
    }
    runs.insert(known, for: run.sender)
  }

  /// The entry has been had whole.
  package mutating func pass(_ entry: Entry) {
    let isKeyed = entry.note.kind.isKeyed
    if !isKeyed { add(Run(of: entry, count: entry.batch.count)) }
    var position = positions?[entry.id.log] ?? Position()
    position[isKeyed: isKeyed] = entry.id.stamp
    move(to: [entry.id.log: position])
  }

  package mutating func move(to changed: Positions) {
    var all = positions.take() ?? [:]
    for (log, position) in changed { all[log] = position }
    if all.count > Limits.logs {
      let oldest = all.sorted { ($0.value.messages, $0.key) < ($1.value.messages, $1.key) }
      for (log, _) in oldest.dropLast(Limits.logs) { all[log] = nil }
    }
    positions = all
  }
}
