import EightwayClient
import EightwayLinux
import EightwayLoadTest
import EightwayPlatform
import EightwayWire
import Glibc

/// The load test of `eightway bench`, against Eightway or a rival. `compare.py` runs it.
///
///     EightwayGenerator SYSTEM PORT[,PORT] PID[,PID...] [bridged|single|websocket] [KEY=VALUE]...
///     EightwayGenerator SYSTEM PORT PID keeping MESSAGES TOPICS
///     EightwayGenerator serve PORT HOLD_MILLISECONDS
///
/// Senders use the first port and listeners the last. With `bridged` the listeners are in a
/// session of their own, and with `single` each message is a batch of its own. WebSockets go to the
/// port 200 higher. Besides `eightway`, `nats`, `mosquitto` and `floor`, SYSTEM may be `full` for
/// the peers of `eightway bench`, or `client` for the public API. `serve` runs the floor's server.
@main
enum Generator {
  static func main() async throws { try await run() }

  /// Apart from `main`, whose closures would insist on the main thread.
  private static func run() async throws {
    let words = Array(CommandLine.arguments.dropFirst())
    let addresses = try words[1].split(separator: ",").map {
      try Address(dialling: "127.0.0.1:\($0)")
    }
    let servers = words[2].split(separator: ",").compactMap { pid_t($0) }
    let platform = LinuxPlatform()
    ProcessUsage.raiseFileLimit()
    if words[0] == "serve", let hold = Int(words[2]) {
      try await platform.loop.run {
        _ = try Floor(
          at: addresses[0], web: addresses[0].web, hold: .milliseconds(hold), on: platform)
      }
      return try await Task.sleep(for: .seconds(600))
    }
    if words.count == 6, words[3] == "keeping", let messages = Int(words[4]),
      let topics = Int(words[5])
    {
      guard words[0] == "nats" else {
        let log = EightwayLog(address: addresses[0])
        return try await measureKeeping(in: log, messages: messages, topics: topics)
      }
      let log = JetStreamLog(address: addresses[0], platform: platform)
      await log.create()
      return try await measureKeeping(in: log, messages: messages, topics: topics)
    }
    var scenario = Scenario()
    scenario.warmUp = .milliseconds(400)
    for pair in words.map({ $0.split(separator: "=") }) where pair.count == 2 {
      try scenario.set(String(pair[0]), to: String(pair[1]))
    }
    guard words[0] != "client" else { return try await measureClient(at: addresses[0], scenario) }

    let routes = try addresses.map {
      try ConnectionSettings(
        service: ServiceType("bench"),
        options: JoinOptions(relays: [$0.description], publishesInfo: false))
    }
    let paths = try (0..<scenario.sessions).map { try JoinPath("bench/s\($0)") }
    let bridged = words.contains("bridged") ? try JoinPath("bench/far") : nil
    var phase = LoadRun.Phase.joining
    let run = LoadRun(
      scenario, on: platform.loop, server: { usage(of: servers) },
      connect: { [scenario] participant in
        let end = participant.isSender ? 0 : addresses.count - 1
        let path = (participant.isSender ? nil : bridged) ?? paths[participant.session]
        let (address, web) = (
          addresses[end], words.contains("websocket") ? addresses[end].web : nil
        )
        func dial() -> any Socket {
          web.map { WebSocket(over: platform.loop.dial($0), dialling: $0.description) }
            ?? platform.loop.dial(address)
        }
        switch words[0] {
        case "nats":
          return RivalPeer(
            NATS(participant, size: scenario.size),
            over: web == nil ? platform.dial(afterGreeting: address) : dial())
        case "mosquitto":
          return RivalPeer(MQTT(participant, scenario), over: dial())
        case "floor":
          return RivalPeer(
            FloorDialect(participant, size: scenario.size), over: dial(),
            usesDatagrams: !scenario.isReliable)
        case "eightway":
          return ThinPeer(
            participant, joining: path, over: dial(),
            binding: web.map { platform.cryptography.sha256(Array($0.description.utf8)) },
            isReliable: scenario.isReliable, isBatching: !words.contains("single"), on: platform)
        default:
          return EightwayPeer(
            for: participant, joining: path, by: routes[end], isReliable: scenario.isReliable,
            on: platform)
        }
      },
      onProgress: { if exchange(&phase, with: $0.phase) != $0.phase { say("\($0.phase)\n") } })
    say(String(decoding: try await run.finish().json, as: UTF8.self))
  }

  private static func usage(of processes: [pid_t]) -> ServerUsage {
    let cpu = processes.map { process in
      var clock = clockid_t()
      return clock_getcpuclockid(process, &clock) == 0 ? System.read(clock) : 0
    }
    return ServerUsage(
      cpuNanoseconds: cpu.reduce(0, +),
      residentBytes: processes.map(ProcessUsage.residentBytes).reduce(0, +))
  }
}

extension Address {
  fileprivate var web: Address { Address(host: host, port: port + 200) }
}

func say(_ text: String) {
  print(text, terminator: "")
  fflush(nil)
}
