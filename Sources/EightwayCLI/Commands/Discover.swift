import EightwayConfig
import EightwayLinux
import EightwayPlatform
import EightwayWire

extension Command {
  static let discover = Command(
    name: "discover",
    operand: "SERVICE",
    needsOperand: false,
    summary: "List the relays and peers on the local network",
    details: """
      Listens for DNS-SD adverts, and lists relays and peers. Given a service, it lists only that
      service's peers, and also apps that advertise it with Apple's MultipeerConnectivity, which
      cannot be connected to. Peers of a closed service do not advertise unless they ask to.
      """,
    options: [
      Option(name: "wait", value: "TIME", help: "How long to listen (default: 3s)"),
      Option(name: "json", help: "Print one JSON object for each"),
    ],
    examples: ["eightway discover", "eightway discover chat-app"]
  ) { arguments in
    let service = arguments.operand.isEmpty ? nil : try ServiceType(arguments.operand)
    guard let seconds = seconds(in: arguments["wait"] ?? "3"), (0...3600).contains(seconds) else {
      throw UsageError("--wait needs a time of up to an hour, like 5s")
    }
    let wait = Duration.seconds(seconds)
    async let relays = browse(RelayAdvert.type, wantsAddresses: true, for: wait)
    async let peers = browse(PeerAdvert.type, for: wait)
    let stock =
      service == nil ? [] : try await browse("_\(arguments.operand.lowercased())._tcp", for: wait)
    let report = try await DiscoverReport(
      relays: relays, peers: peers, stock: stock, service: service)
    if arguments.has("json") {
      Output.standard.write(report.writeJSON)
    } else {
      Output.standard.print(report.text)
    }
    return 0
  }
}

/// What is advertised under `type` once `wait` is over, oldest first.
func browse(_ type: String, wantsAddresses: Bool = false, for wait: Duration) async throws
  -> [Sighting]
{
  let loop = LinuxPlatform().loop
  let sightings = Locked(BoundedMap<String, Sighting>(capacity: 16_384))
  let outage = Locked<String?>("avahi-daemon does not answer")
  loop.execute {
    _ = loop.startDiscovery(browsing: BrowseRequest(type: type, wantsAddresses: wantsAddresses)) {
      event in
      switch event {
      case .found(let sighting): sightings.withLock { _ = $0.insert(sighting, for: sighting.key) }
      case .lost(let key): sightings.withLock { _ = $0.remove(key) }
      case .unavailable(let cause): outage.withLock { $0 = cause }
      case .available: outage.withLock { $0 = nil }
      case .published, .notPublished, .named, .denied: break
      }
    }
  }
  try await Task.sleep(for: wait)
  if let cause = outage.withLock({ $0 }) {
    throw Failure(.unreachable, "cannot discover: \(cause)")
  }
  return sightings.withLock { $0.values }
}

private func seconds(in text: String) -> Double? {
  Spelling.interval(text).map { Double($0.milliseconds) / 1000 } ?? Double(text)
}
