import EightwayPlatform

/// What the server has used so far, where that can be seen.
package struct ServerUsage {
  let cpuNanoseconds: Int
  let residentBytes: Int?

  package init(cpuNanoseconds: Int, residentBytes: Int?) {
    (self.cpuNanoseconds, self.residentBytes) = (cpuNanoseconds, residentBytes)
  }
}

/// Takes the readings of a run, and makes its report.
struct Recorder {
  private struct Reading {
    let time = System.nanoseconds
    let ownCPU = System.threadCPUNanoseconds
    var polling = 0
    var delivered = 0
    var server: ServerUsage?
  }

  var wasCutShort = false
  private(set) var timeline: [Report.Sample] = []

  private let scenario: Scenario
  private let meter: Meter
  private let testSessions: [TestSession]
  private let server: () -> ServerUsage?
  private let first: Reading
  private var joinSeconds = 0.0
  private var window: (start: Reading?, end: Reading?)
  private var lastSample = (time: 0, delivered: 0)
  /// Time spent polling with nothing to do.
  private var polling = 0
  /// How long the turn had run over, for each millisecond in which one did.
  private var overruns = Histogram()
  private var lastTurn = (time: 0, activity: -1, isIdle: false)

  init(
    _ scenario: Scenario, meter: Meter, testSessions: [TestSession],
    server: @escaping () -> ServerUsage?
  ) {
    (self.scenario, self.meter, self.testSessions, self.server) = (
      scenario, meter, testSessions, server
    )
    first = Reading(server: server())
  }

  var counts: Ledger.Counts { testSessions.reduce(Ledger.Counts()) { $0 + $1.ledger.counts } }

  mutating func allJoined() {
    lastSample.time = System.nanoseconds
    joinSeconds = Double(lastSample.time - first.time) / 1e9
  }

  mutating func beginWindow() { if window.start == nil { window.start = read() } }
  mutating func endWindow() { window.end = read() }

  mutating func turnEnded(at now: Int, isPolling: Bool) {
    // What an arrival sets off is written in the turn after it, so that one counts as work too.
    let isQuiet = meter.activity == lastTurn.activity
    if isQuiet, lastTurn.isIdle { polling += now - lastTurn.time }
    lastTurn = (now, meter.activity, isQuiet && isPolling)
  }

  mutating func fellBehind(by delay: Int, for time: Int) {
    for past in stride(from: 0, to: time, by: 1_000_000) { overruns.record(delay - past) }
  }

  mutating func sample(at now: Int) {
    let period = max(240_000_000, Int(scenario.duration.milliseconds) * 1_000_000 / 240)
    guard now - lastSample.time >= period else { return }
    let (recent, delivered) = (meter.takeRecent(), counts.delivered)
    timeline.append(
      Report.Sample(
        seconds: Double(now - first.time) / 1e9 - joinSeconds,
        deliveriesPerSecond: Double(delivered - lastSample.delivered) * 1e9
          / Double(now - lastSample.time),
        p50Us: recent.percentile(50), p99Us: recent.percentile(99)))
    lastSample = (now, delivered)
  }

  func report(unsent: Int, lag: Histogram) -> Report {
    _ = meter.takeRecent()
    let (counts, start, end) = (counts, window.start ?? first, window.end ?? first)
    let (elapsed, delivered) = (
      Double(max(1, end.time - start.time)), end.delivered - start.delivered
    )
    let busy = min(
      1, max(0, Double(end.ownCPU - start.ownCPU - end.polling + start.polling) / elapsed))
    // Arrivals wait for a long turn, even though sends do not.
    var overruns = overruns
    overruns.record(0, times: max(0, Int(elapsed / 1e6) - overruns.count))
    let lateness = max(lag.percentile(99), overruns.percentile(99))
    let isLate = lateness > max(1000, meter.latency.percentile(99) / 2)
    var report = Report(
      scenario: Report.Settings(scenario), seconds: elapsed / 1e9, cutShort: wasCutShort,
      sent: counts.sent, unsent: unsent, delivered: counts.delivered,
      lost: counts.owed - counts.delivered,
      repeated: counts.repeated, reordered: counts.reordered, damaged: counts.damaged,
      failedPeers: meter.failures, firstFailure: meter.firstFailure,
      deliveriesPerSecond: Double(delivered) * 1e9 / elapsed, allJoinedSeconds: joinSeconds,
      latency: Report.Spread(meter.latency), join: Report.Spread(meter.joins),
      outage: Report.Spread(meter.outages),
      generator: Report.Generator(
        busy: busy, lagP99Us: lag.percentile(99), wasLimit: busy > 0.9 || isLate),
      timeline: timeline, curve: Report.Point.curve(of: meter.latency))
    if let before = start.server, let after = end.server {
      let cpu = Double(after.cpuNanoseconds - before.cpuNanoseconds)
      let growth = after.residentBytes.map { Double($0 - (first.server?.residentBytes ?? 0)) }
      report.relay = Report.Server(
        busy: cpu / elapsed, cpuNs: delivered > 0 ? cpu / Double(delivered) : nil,
        kibPerPeer: growth.map { $0 / 1024 / Double(scenario.peers) })
    }
    report.problems = report.judge(by: scenario)
    return report
  }

  private func read() -> Reading {
    Reading(polling: polling, delivered: counts.delivered, server: server())
  }
}
