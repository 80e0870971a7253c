import EightwayLinux
import EightwayPlatform
import EightwayWire
import Glibc

extension Command {
  static let serve = Command(
    name: "serve",
    summary: "Run a relay",
    details: """
      Runs a relay, and logs to standard error. With no config file it serves any service, open to
      all, on port \(Limits.defaultPort). SIGHUP reloads the file. SIGTERM or SIGINT sends its peers to other
      relays and stops it.
      """,
    options: [
      Option(name: "config", value: "FILE", help: "Read settings from this YAML file"),
      Option(name: "listen", value: "HOST:PORT", help: "Listen here, whatever the file says"),
    ],
    examples: ["eightway serve", "eightway serve --config config/relay.yaml"]
  ) { arguments in
    SystemAuthorities.prepare()
    let listen = try arguments["listen"].map { try Address(listening: $0) }
    // A reload may be waiting on a file, and must not keep the relay from stopping.
    let orders = signals([SIGHUP, SIGINT, SIGTERM]) { if $0 != SIGHUP { exitSoonInAnyCase() } }
    ProcessUsage.raiseFileLimit()
    guard var daemon = try await Daemon(file: arguments["config"], listen: listen) else { return 1 }
    for await order in orders {
      guard order == SIGHUP else { break }
      await daemon.reload()
    }
    await daemon.drain()
    return 0
  }
}
