import EightwayWire
import FoundationEssentials

/// The result of a load test. The names are those of `eightway bench --json`.
package struct Report: Encodable, Sendable {
  struct Settings: Encodable {
    let peers: Int
    let sessions: Int
    let senders: Int
    let size: Int
    let rate: String
    let mode: String
    let churn: Double

    init(_ scenario: Scenario) {
      (peers, sessions, size, churn) = (
        scenario.peers, scenario.sessions, scenario.size, scenario.churn
      )
      senders = min(scenario.senders ?? .max, scenario.size(ofSession: 0))
      mode = scenario.isReliable ? "reliable" : "unreliable"
      rate =
        switch scenario.rate {
        case .perSecond(let rate): rate.plain
        case .flatOut: "max"
        case .echo: "echo"
        }
    }
  }

  struct Spread: Encodable {
    let count: Int
    let p50Us, p90Us, p99Us, p999Us, maxUs: Double

    init(_ times: Histogram) {
      (count, p50Us, p90Us) = (times.count, times.percentile(50), times.percentile(90))
      (p99Us, p999Us, maxUs) = (times.percentile(99), times.percentile(99.9), times.percentile(100))
    }
  }

  struct Generator: Encodable {
    /// The share of its one core.
    let busy: Double
    let lagP99Us: Double
    let wasLimit: Bool
  }

  struct Server: Encodable {
    let busy: Double
    /// For each delivery.
    let cpuNs: Double?
    let kibPerPeer: Double?
  }

  package struct Sample: Encodable, Sendable {
    let seconds: Double
    package let deliveriesPerSecond: Double
    let p50Us: Double
    package let p99Us: Double
  }

  struct Point: Encodable {
    let percentile: Double
    let us: Double

    /// Evenly spaced on a scale of nines, up to 99.99%.
    static func curve(of times: Histogram) -> [Point] {
      sequence(first: 100.0) { $0 * 0.794_328_234_724 }.prefix(41).map {
        Point(percentile: 100 - $0, us: times.percentile(100 - $0))
      }
    }
  }

  let scenario: Settings
  let seconds: Double
  let cutShort: Bool
  let sent, unsent, delivered, lost, repeated, reordered, damaged, failedPeers: Int
  let firstFailure: String?
  let deliveriesPerSecond, allJoinedSeconds: Double
  let latency, join, outage: Spread
  var bystander: Spread?
  let generator: Generator
  var relay: Server?
  let timeline: [Sample]
  let curve: [Point]
  /// Empty if the test passed.
  package var problems: [String] = []

  package var json: [UInt8] {
    let encoder = JSONEncoder()
    encoder.keyEncodingStrategy = .convertToSnakeCase
    encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
    // Only a number that is not finite could fail, and there is none.
    return Array((try? encoder.encode(self)) ?? Data()) + [10]
  }

  /// Takes in the report of bystanders that ran until this test was over.
  package mutating func add(bystanders: Report) {
    bystander = bystanders.latency
    problems += bystanders.faults(by: .bystanders).map { "among the bystanders, \($0)" }
  }

  func judge(by scenario: Scenario) -> [String] {
    faults(by: scenario) + (cutShort ? ["the test was stopped early"] : [])
  }

  private func faults(by scenario: Scenario) -> [String] {
    let loss = 100 * Double(lost) / Double(max(1, lost + delivered))
    let slowest = scenario.maxP99.map { Double($0.milliseconds) * 1000 } ?? .infinity
    let checks: [(Bool, String)] = [
      (
        loss > scenario.maxLoss,
        "\(lost.grouped) lost (\(loss.plain)%)"
      ),
      (repeated > 0, "\(repeated.grouped) repeated"),
      (reordered > 0 && scenario.isReliable, "\(reordered.grouped) reordered"),
      (damaged > 0, "\(damaged.grouped) damaged"),
      (unsent > 0, "\(unsent.grouped) could not be sent in time"),
      (
        latency.p99Us > slowest,
        "p99 is \(latency.p99Us.asTime), over \(scenario.maxP99?.description ?? "")"
      ),
      (scenario.maxP99 != nil && latency.count == 0, "nothing arrived, so there is no p99"),
      (
        failedPeers > 0,
        "\(failedPeers.grouped) peer(s) lost their seat, first \(firstFailure ?? "")"
      ),
    ]
    return checks.filter(\.0).map(\.1)
  }
}
