import EightwayConfig
import EightwayPlatform
import EightwayWire

/// What a load test does, and what it must achieve.
package struct Scenario: Sendable {
  package enum Rate: Equatable, Sendable {
    /// For each sender.
    case perSecond(Double)
    /// As fast as the slowest receiver takes them.
    case flatOut
    /// Two peers pass one message to and fro, and latency is the round trip.
    case echo
  }

  /// The keys of a file. The flags are the same, with hyphens.
  package static let keys = [
    "service", "peers", "sessions", "senders", "size", "rate", "mode", "duration", "churn",
    "bystander", "max_p99", "max_loss",
  ]

  package var service = "bench"
  package var peers = 8
  package var sessions = 1
  /// In each session. Nil is everyone.
  package var senders: Int?
  package var size = 64
  package var rate = Rate.perSecond(10)
  package var isReliable = true
  package var duration = Interval.seconds(10)
  /// Run first and checked, but left out of the rates and latencies.
  package var warmUp = Interval.seconds(0)
  /// How many peers a second drop their connection or are replaced, in turn.
  package var churn = 0.0
  /// Whether two more peers, in a session of their own, time their messages meanwhile.
  package var hasBystander = false
  package var maxP99: Interval?
  /// In percent.
  package var maxLoss = 0.0

  package init() {}

  package init(file path: String) throws(Config.Invalid) {
    var scenario = Scenario()
    try SettingsFile.read(path) { root in
      for (key, setting) in root.fields(Self.keys) ?? [:] {
        _ = setting.value { text throws(Failure) in try scenario.set(key, to: text) }
      }
    }
    self = scenario
  }

  package mutating func set(_ key: String, to text: String) throws(Failure) {
    func valid<Value: Comparable>(_ value: Value?, _ range: ClosedRange<Value>, _ rule: String)
      throws(Failure) -> Value
    {
      guard let value, range.contains(value) else {
        throw Failure(.invalid, "\(text.quoted) is not \(rule)")
      }
      return value
    }
    func count(_ range: ClosedRange<Int>) throws(Failure) -> Int {
      try valid(
        Spelling.integer(text), range, "a number from \(range.lowerBound) to \(range.upperBound)")
    }
    func time() throws(Failure) -> Interval {
      try valid(
        Spelling.interval(text), .milliseconds(1)...(.seconds(86_400)),
        "a time of up to 24h with its unit, like 30s")
    }
    switch (key, text.lowercased()) {
    case ("service", _): service = try ServiceType(text).description
    case ("peers", _): peers = try count(2...30_000)
    case ("sessions", _): sessions = try count(1...15_000)
    case ("senders", "all"): senders = nil
    case ("senders", _): senders = try count(0...Limits.peersPerSession)
    case ("size", _):
      size = try valid(
        Spelling.bytes(text), TestMessage.headerBytes...Limits.messageBytes,
        "a size from 16 bytes to 4MiB")
    case ("rate", "max"): rate = .flatOut
    case ("rate", "echo"): rate = .echo
    case ("rate", _):
      rate = .perSecond(
        try valid(
          Spelling.number(text, unit: "hz"), 0.001...1e6,
          "max, echo, or messages a second from 0.001 to 1000000"))
    case ("mode", "reliable"): isReliable = true
    case ("mode", "unreliable"): isReliable = false
    case ("mode", _): throw Failure(.invalid, "\(text.quoted) is not reliable or unreliable")
    case ("duration", _): duration = try time()
    case ("churn", _):
      churn = try valid(
        Spelling.number(text, unit: "hz"), 0...1000, "a number of peers a second, up to 1000")
    case ("bystander", _):
      guard let isOn = Spelling.flag(text) else {
        throw Failure(.invalid, "\(text.quoted) is not true or false")
      }
      hasBystander = isOn
    case ("max_p99", _): maxP99 = try time()
    case ("max_loss", _):
      maxLoss = try valid(Spelling.number(text, unit: "%"), 0...100, "a percentage")
    default: throw Failure(.invalid, "\(key.quoted) is not a setting")
    }
  }

  /// For what no one setting shows.
  package func check() throws(Failure) {
    let (smallest, largest) = (size(ofSession: sessions - 1), size(ofSession: 0))
    guard smallest >= 2, largest <= Limits.peersPerSession else {
      throw Failure(
        .invalid,
        "\(peers) peers do not make \(sessions) session(s) of 2 to \(Limits.peersPerSession)")
    }
    guard rate != .echo || (largest == 2 && senders ?? 2 == 2 && churn == 0 && isReliable) else {
      throw Failure(
        .invalid, "the rate echo needs sessions of 2 who both send, reliable mode and no churn")
    }
  }

  /// What the bystanders do until they are stopped.
  package static var bystanders: Scenario {
    var scenario = Scenario()
    (scenario.peers, scenario.senders, scenario.rate) = (2, 1, .perSecond(50))
    scenario.duration = .seconds(2 * 86_400)
    return scenario
  }

  func size(ofSession number: Int) -> Int { peers / sessions + (number < peers % sessions ? 1 : 0) }
}
