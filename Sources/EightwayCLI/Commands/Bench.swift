import EightwayClient
import EightwayConfig
import EightwayLinux
import EightwayLoadTest
import EightwayPlatform
import EightwayRelay
import EightwayWire
import Glibc

extension Command {
  static let bench = Command(
    name: "bench", operand: "FILE", needsOperand: false,
    summary: "Load-test relays, checking every delivery",
    details: """
      Joins many peers to a relay, has them send, and checks every delivery. Settings come from a
      scenario FILE, from flags, or both. With no --relay it starts a relay of its own. It exits with
      1 if anything is lost, repeated, reordered or damaged, or if a threshold is passed.
      """,
    options: [
      Option(
        name: "relay", value: "HOST:PORT", repeats: true,
        help: "Test this relay; repeat to spread peers over linked ones"),
      Option(name: "service", value: "SERVICE", help: "The service to use (default: bench)"),
      Option(name: "key-file", value: "FILE", help: "The key of a closed service"),
      Option(name: "peers", value: "COUNT", help: "How many in all (default: 8)"),
      Option(name: "sessions", value: "COUNT", help: "How many to share them between (default: 1)"),
      Option(name: "senders", value: "COUNT", help: "How many send in each session (default: all)"),
      Option(name: "size", value: "BYTES", help: "Of each message, like 64 or 1KiB (default: 64)"),
      Option(
        name: "rate", value: "RATE",
        help: "Messages a second from each sender, max, or echo (default: 10)"),
      Option(name: "mode", value: "MODE", help: "reliable (the default) or unreliable"),
      Option(name: "duration", value: "TIME", help: "How long to send (default: 10s)"),
      Option(
        name: "churn", value: "RATE",
        help: "Peers a second that are cut off or replaced (default: 0)"),
      Option(name: "bystander", help: "Also time the messages of two peers in another session"),
      Option(
        name: "max-p99", value: "TIME", help: "Fail if the 99th percentile of latency is over this"),
      Option(
        name: "max-loss", value: "PERCENT",
        help: "Fail past this loss (default: 0)"),
      Option(name: "json", help: "Print the report as JSON"),
      Option(name: "html", value: "FILE", help: "Also write a report with plots"),
    ],
    examples: [
      "eightway bench config/bench/classroom.yaml --relay hall-a.local --html report.html",
      "eightway bench --peers 256 --sessions 32 --rate 30 --max-p99 20ms",
    ]
  ) { arguments in
    let scenario: Scenario
    do { scenario = try arguments.scenario } catch let error as Config.Invalid {
      Output.errors.print(error.description)
      return 1
    }
    try checkFileLimit(for: scenario.peers * (arguments.has("relay") ? 1 : 2))
    // Before the test, so that a bad path does not waste it.
    try arguments["html"].map { try FileSystem.save("", to: $0, keeping: true) }
    let report = try await measure(scenario, arguments)
    if arguments.has("json") {
      Output.standard.write { $0 += report.json }
    } else {
      Output.standard.print(
        [table(report.summary), report.caveat, report.verdict].compactMap { $0 }.joined(
          separator: "\n\n"))
    }
    try arguments["html"].map { try FileSystem.save(report.html, to: $0) }
    return report.problems.isEmpty ? 0 : 1
  }
}

private func measure(_ scenario: Scenario, _ arguments: Arguments) async throws -> Report {
  let own = arguments.has("relay") ? nil : try await OwnRelay(for: scenario)
  let relays = own.map { [$0.address] } ?? arguments.all("relay")
  let key = try own == nil ? arguments["key-file"].map(ServiceKey.init(file:)) : nil
  let routes = try relays.indices.map { first in
    let options = JoinOptions(
      relays: Array(relays[first...] + relays[..<first]), key: key, publishesInfo: false)
    return try ConnectionSettings(service: ServiceType(scenario.service), options: options)
  }
  // Sessions of its own, so that the test stays out of real ones and of other tests.
  let prefix = "\(scenario.service)/bench-\(String(UInt32.random(in: 0 ... .max), radix: 16))"
  let paths = try (0..<scenario.sessions).map { try JoinPath("\(prefix)-\($0)") }
  let bystanders =
    try scenario.hasBystander ? await Bystanders(in: JoinPath("\(prefix)-b"), by: routes) : nil

  let (platform, line) = (LinuxPlatform(), ProgressLine())
  let run = LoadRun(
    scenario, on: platform.loop, server: { own?.usage },
    connect: {
      EightwayPeer(
        for: $0, joining: paths[$0.session], by: routes[$0.number % routes.count],
        isReliable: scenario.isReliable, on: platform)
    },
    onProgress: { progress in
      let rates = progress.latest.map {
        "  \(Int($0.deliveriesPerSecond).grouped)/s  p99 \($0.p99Us.asTime)  faults \(progress.faults)"
      }
      line.show(progress.phase.rawValue, fraction: progress.fraction, note: rates ?? "")
    })
  let stops = signals([SIGINT, SIGTERM])
  Task {
    var stops = stops.makeAsyncIterator()
    _ = await stops.next()
    run.stop()
    _ = await stops.next()
    _exit(1)
  }
  defer { line.clear() }
  var report = try await run.finish()
  if let bystanders { report.add(bystanders: try await bystanders.finish()) }
  return report
}

/// Two peers on a thread of their own, so that a busy generator does not count as their wait.
private struct Bystanders {
  private let run: LoadRun
  private let report: Task<Report, any Error>

  /// Returns once they are sending, and throws if they cannot join.
  init(in path: JoinPath, by routes: [ConnectionSettings]) async throws {
    let (platform, started) = (LinuxPlatform.separate(), AsyncStream<LoadRun.Phase>.makeStream())
    let run = LoadRun(
      .bystanders, on: platform.loop, server: { nil },
      connect: {
        EightwayPeer(
          for: $0, joining: path, by: routes[$0.number % routes.count], isReliable: true,
          on: platform)
      },
      onProgress: { progress in
        guard progress.phase != .joining else { return }
        started.continuation.yield(progress.phase)
        started.continuation.finish()
      })
    self.run = run
    report = Task { try await run.finish() }
    for await phase in started.stream where phase == .leaving { _ = try await report.value }
  }

  func finish() async throws -> Report {
    run.stop()
    return try await report.value
  }
}

private func checkFileLimit(for sockets: Int) throws(Failure) {
  ProcessUsage.raiseFileLimit()
  let limit = ProcessUsage().fileLimit
  guard sockets + 64 > limit else { return }
  throw Failure(
    .file, "the test needs \(sockets) sockets, but only \(limit) files may be open (ulimit -Hn)")
}

/// A relay on a thread of its own, so that its CPU time can be told from the generator's.
private struct OwnRelay {
  let address: String
  private let clock: clockid_t

  init(for scenario: Scenario) async throws {
    var settings = RelaySettings()
    (settings.listen, settings.usesDiscovery) = (Address(host: "127.0.0.1", port: 0), false)
    settings.policy.limits.peers = 2 * scenario.peers + 2
    settings.policy.limits.connectionsPerAddress = 2 * scenario.peers + 1000
    let platform = LinuxPlatform.separate()
    let certificate = try platform.certificate(for: platform.makePrivateKey())
    address = try await Relay.start(settings, certificate: certificate, on: platform) { _ in }
      .address.description
    clock = try await platform.loop.run {
      var clock = clockid_t()
      pthread_getcpuclockid(pthread_self(), &clock)
      return clock
    }
  }

  var usage: ServerUsage { ServerUsage(cpuNanoseconds: System.read(clock), residentBytes: nil) }
}

extension Arguments {
  fileprivate var scenario: Scenario {
    get throws {
      var scenario = operand.isEmpty ? Scenario() : try Scenario(file: operand)
      for key in Scenario.keys {
        let flag = String(key.map { $0 == "_" ? "-" : $0 })
        guard let text = key == "bystander" && has(flag) ? "true" : self[flag] else { continue }
        do { try scenario.set(key, to: text) } catch { throw UsageError("--\(flag): \(error)") }
      }
      do { try scenario.check() } catch { throw UsageError(error.message) }
      return scenario
    }
  }
}
