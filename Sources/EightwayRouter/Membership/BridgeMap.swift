import EightwayWire

/// Which of the open sessions are joined by bridges, and what each bridge lets through.
///
/// A change of rules starts a new *edition*, and senders move to it one at a time. Until the last
/// has, the map holds the old rules too.
struct BridgeMap {
  struct Rule {
    /// The relay whose members it applies to; nil is this one.
    let relay: RelayRunID?
    let bridge: Bridge
    fileprivate var editions: Range<Int>

    func applies(from sender: Member, to other: Member) -> Bool {
      relay == sender.host && editions.contains(sender.edition)
        && bridge.from.matches(mesh: sender.mesh) && bridge.to.matches(mesh: other.mesh)
    }
  }

  /// The numbers of the rules that start at a session and of those that end there, or of the
  /// sessions at a rule's two ends. Each list is ascending.
  private struct Ends {
    var from: [Int] = []
    var to: [Int] = []

    static var both: [WritableKeyPath<Ends, [Int]>] { [\.from, \.to] }
  }

  private(set) var edition = 0
  private var rules: [Int: Rule] = [:]
  private var sessionsOfRule: [Int: Ends] = [:]
  private var index = (from: PatternIndex(), to: PatternIndex())
  private var retired: [Int] = []
  /// Only named sessions can be bridged. Each is numbered, to give them an order.
  private var sessions: [SessionID: (number: Int, rules: Ends)] = [:]
  private var names: [Int: SessionID] = [:]
  private var lastNumber = 0

  mutating func open(_ id: SessionID) {
    guard !id.name.isReserved else { return }
    lastNumber += 1
    let ends = Ends(from: index.from.numbers(matching: id), to: index.to.numbers(matching: id))
    (sessions[id], names[lastNumber]) = ((lastNumber, ends), id)
    for end in Ends.both {
      for rule in ends[keyPath: end] { sessionsOfRule[rule]?[keyPath: end].append(lastNumber) }
    }
  }

  mutating func close(_ id: SessionID) {
    guard let (number, ends) = sessions.removeValue(forKey: id) else { return }
    names[number] = nil
    for end in Ends.both {
      for rule in ends[keyPath: end] { sessionsOfRule[rule]?[keyPath: end].remove(sorted: number) }
    }
  }

  /// Replaces the rules of one relay. Returns the sessions whose senders that concerns.
  mutating func set(_ bridges: [Bridge], of relay: RelayRunID?) -> [SessionID] {
    var (wanted, changed) = (Set(bridges), [Int]())
    for (number, rule) in rules
    where rule.relay == relay && rule.editions.contains(edition)
      && wanted.remove(rule.bridge) == nil
    {
      rules[number]?.editions = rule.editions.lowerBound..<edition + 1
      changed.append(number)
    }
    guard !changed.isEmpty || !wanted.isEmpty else { return [] }
    retired += changed
    edition += 1
    changed += add(bridges.filter { wanted.remove($0) != nil }, of: relay)
    return named(changed.map { sessionsOfRule[$0]?.from ?? [] })
  }

  /// For when no sender is on an old edition.
  mutating func dropRetiredRules() {
    for number in exchange(&retired, with: []) {
      guard let rule = rules.removeValue(forKey: number),
        let ends = sessionsOfRule.removeValue(forKey: number)
      else { continue }
      index.from.remove(rule.bridge.from, number: number)
      index.to.remove(rule.bridge.to, number: number)
      for end in Ends.both {
        for id in named([ends[keyPath: end]]) {
          sessions[id]?.rules[keyPath: end].remove(sorted: number)
        }
      }
    }
  }

  /// Oldest first.
  func neighbours(of id: SessionID) -> [SessionID] {
    guard let ends = sessions[id]?.rules, !ends.from.isEmpty || !ends.to.isEmpty else { return [] }
    let others =
      ends.from.map { sessionsOfRule[$0]?.to ?? [] }
      + ends.to.map { sessionsOfRule[$0]?.from ?? [] }
    return named(others).filter { $0 != id }
  }

  /// Whether a member of `other`, which need not be open, could be in a roster of `id`.
  func adjoins(_ id: SessionID, _ other: SessionID) -> Bool {
    guard !id.name.isReserved else {
      return other.service == id.service
        && (id.name.isNearby ? other.name.isNearby : other.name.isPrivate)
    }
    guard other != id, let ends = sessions[id]?.rules else { return other == id }
    return !Self.common(ends.from, index.to.numbers(matching: other)).isEmpty
      || !Self.common(ends.to, index.from.numbers(matching: other)).isEmpty
  }

  /// Only direct rules count, which is why bridges cannot loop.
  func rules(from source: SessionID, to target: SessionID) -> [Rule] {
    guard let outbound = sessions[source]?.rules.from, !outbound.isEmpty else { return [] }
    return Self.common(outbound, sessions[target]?.rules.to ?? []).compactMap { rules[$0] }
  }

  private mutating func add(_ bridges: [Bridge], of relay: RelayRunID?) -> [Int] {
    var new = (from: PatternIndex(), to: PatternIndex())
    let numbers = bridges.map { bridge in
      lastNumber += 1
      rules[lastNumber] = Rule(relay: relay, bridge: bridge, editions: edition..<Int.max)
      sessionsOfRule[lastNumber] = Ends()
      new.from.add(bridge.from, number: lastNumber)
      new.to.add(bridge.to, number: lastNumber)
      index.from.add(bridge.from, number: lastNumber)
      index.to.add(bridge.to, number: lastNumber)
      return lastNumber
    }
    for (number, id) in numbers.isEmpty ? [] : names.sorted(by: { $0.key < $1.key }) {
      for (end, patterns) in zip(Ends.both, [new.from, new.to]) {
        for rule in patterns.numbers(matching: id) {
          sessions[id]?.rules[keyPath: end].append(rule)
          sessionsOfRule[rule]?[keyPath: end].append(number)
        }
      }
    }
    return numbers
  }

  /// The sessions in any of those lists, oldest first.
  private func named(_ lists: [[Int]]) -> [SessionID] {
    (lists.count == 1 ? lists[0] : Set(lists.joined()).sorted()).compactMap { names[$0] }
  }

  private static func common(_ first: [Int], _ second: [Int]) -> [Int] {
    guard first.count <= second.count else { return common(second, first) }
    return first.filter { number in
      second[second.firstIndex(ofSorted: { $0 >= number })...].first == number
    }
  }
}

extension [Int] {
  fileprivate mutating func remove(sorted number: Int) {
    remove(at: firstIndex(ofSorted: { $0 >= number }))
  }
}
