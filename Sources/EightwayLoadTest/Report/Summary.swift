extension Report {
  /// The table that both the terminal and the page show.
  package var summary: [(String, String)] {
    let pace =
      ["max": "flat out", "echo": "to and fro"][scenario.rate] ?? "\(scenario.rate) times a second"
    let churn = scenario.churn > 0 ? ", churn \(scenario.churn.plain) a second" : ""
    let bytes = deliveriesPerSecond * Double(scenario.size) / 1e6
    let rows: [(String, String?)] = [
      ("peers", "\(scenario.peers.grouped) in \(scenario.sessions.grouped) session(s)\(churn)"),
      (
        "load",
        "\(scenario.senders) in each send \(scenario.size.grouped) B \(pace), \(scenario.mode), for \(seconds.plain) s"
      ),
      ("joining", "\(join.text); all in \((allJoinedSeconds * 1e6).asTime)"),
      ("messages", "\(sent.grouped) sent, \(delivered.grouped) deliveries checked"),
      (
        "faults",
        "\(lost.grouped) lost, \(repeated.grouped) repeated, \(reordered.grouped) reordered, \(damaged.grouped) damaged"
      ),
      ("throughput", "\(Int(deliveriesPerSecond).grouped) deliveries/s, \(bytes.plain) MB/s"),
      ("latency", latency.count > 0 ? latency.text : nil),
      ("bystander", bystander?.text),
      ("reconnects", outage.count > 0 ? "\(outage.count.grouped): \(outage.text)" : nil),
      (
        "relay",
        relay.map {
          "\($0.busy.asShare) of a core"
            + ($0.cpuNs.map { ", \(($0 / 1000).asTime) a delivery" } ?? "")
        }
      ),
      (
        "generator",
        "\(generator.busy.asShare) of a core, sends late by \(generator.lagP99Us.asTime) at p99"
      ),
    ]
    return rows.compactMap { name, text in text.map { (name, $0) } }
  }

  package var verdict: String {
    problems.isEmpty ? "PASSED" : "FAILED: " + problems.joined(separator: "; ")
  }

  package var caveat: String? {
    guard generator.wasLimit else { return nil }
    return "The generator itself was the limit, so the relay may do better than this. "
      + "Run it on another machine, or share the load between several."
  }
}

extension Report.Spread {
  fileprivate var text: String { "p50 \(p50Us.asTime), p99 \(p99Us.asTime), max \(maxUs.asTime)" }
}

extension Int {
  package var grouped: String {
    self < 1000
      ? String(self) : (self / 1000).grouped + "," + String(1000 + self % 1000).dropFirst()
  }
}

extension Double {
  /// To three figures, or to a thousandth.
  var plain: String {
    let scale: Double = self >= 100 ? 1 : self >= 10 ? 10 : self >= 1 ? 100 : 1000
    let value = (self * scale).rounded() / scale
    return value == value.rounded() ? Int(value).grouped : String(value)
  }

  /// Of microseconds.
  package var asTime: String {
    switch self {
    case 0: "0"
    case ..<1: "\((self * 1000).plain) ns"
    case ..<1000: "\(plain) µs"
    case ..<1e6: "\((self / 1000).plain) ms"
    default: "\((self / 1e6).plain) s"
    }
  }

  fileprivate var asShare: String { "\(Int((self * 100).rounded()))%" }
}
