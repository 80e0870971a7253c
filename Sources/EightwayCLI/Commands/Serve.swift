import EightwayConfig
import EightwayLinux
import EightwayPlatform
import EightwayRelay
import EightwayWire
import Glibc

extension Command {
  static let serve = Command(
    name: "serve",
    summary: "Run a relay",
    details: """
      Runs a relay until it is interrupted, and logs to standard error. With no config file it
      serves any service, open to all, on port \(Limits.defaultPort).
      """,
    options: [
      Option(name: "config", value: "FILE", help: "Read settings from this YAML file"),
      Option(name: "listen", value: "HOST:PORT", help: "Listen here, whatever the file says"),
    ],
    examples: ["eightway serve", "eightway serve --config config/relay.yaml"]
  ) { arguments in
    let platform = LinuxPlatform()
    guard var config = arguments["config"].map(loadConfig) ?? Config() else { return 1 }
    if let listen = arguments["listen"] { config.relay.listen = try Address(listening: listen) }
    raiseDescriptorLimit()
    // A relay started over SSH carries on when the connection goes.
    signal(SIGHUP, SIG_IGN)

    let stops = signals([SIGINT, SIGTERM])
    let relay = try await Relay.start(
      config.relay, certificate: config.certificate ?? ownCertificate(in: config.stateFolder),
      on: platform, log: log)
    for await _ in stops { break }
    exitSoonInAnyCase()
    await relay.stop()
    return 0
  }
}

private func ownCertificate(in folder: String) throws(Failure) -> any Certificate {
  let platform = LinuxPlatform()
  do throws(Failure) {
    try TextFile.createFolder(folder)
    return try platform.certificate(for: platform.privateKey(file: folder + "/relay.key"))
  } catch {
    throw Failure(error.reason, "the relay's key, kept in state_dir: \(error.message)")
  }
}

/// The usual soft limit of 1,024 is far below the peers that a relay takes.
private func raiseDescriptorLimit() {
  var limit = rlimit()
  let resource = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
  guard getrlimit(resource, &limit) == 0 else { return }
  limit.rlim_cur = limit.rlim_max
  setrlimit(resource, &limit)
}

@Sendable private func log(_ level: LogLevel, _ line: String) {
  // Losing lines to a reader that has stalled is better than stalling the relay.
  guard !Output.errors.isFull else { return }
  var (now, parts) = (time(nil), tm())
  var stamp = [UInt8](repeating: 0, count: 32)
  let length = strftime(&stamp, stamp.count, "%FT%TZ", gmtime_r(&now, &parts))
  Output.errors.print("\(String(decoding: stamp[..<length], as: UTF8.self)) \(level): \(line)")
}
