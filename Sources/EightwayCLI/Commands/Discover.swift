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
      Option(name: "wait", value: "SECONDS", help: "How long to listen (default: 3)"),
      Option(name: "json", help: "Print one JSON object for each"),
    ],
    examples: ["eightway discover", "eightway discover chat-app"]
  ) { arguments in
    let service = arguments.operand.isEmpty ? nil : try ServiceType(arguments.operand)
    guard let seconds = Double(arguments["wait"] ?? "3"), (0...3600).contains(seconds) else {
      throw UsageError("--wait needs a number of seconds, up to 3600")
    }
    let wait = Duration.seconds(seconds)
    async let relays = browse(RelayAdvert.type, wantsAddresses: true, for: wait)
    async let peers = browse(PeerAdvert.type, for: wait)
    let stock =
      service == nil ? [] : try await browse("_\(arguments.operand.lowercased())._tcp", for: wait)
    let nearby = try await Nearby(relays: relays, peers: peers, stock: stock, service: service)
    if arguments.has("json") {
      Output.standard.write(nearby.writeJSON)
    } else {
      Output.standard.print(nearby.report)
    }
    return 0
  }
}

/// What is advertised under `type` once `wait` is over, oldest first.
private func browse(_ type: String, wantsAddresses: Bool = false, for wait: Duration) async throws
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
      case .published, .notPublished: break
      }
    }
  }
  try await Task.sleep(for: wait)
  if let cause = outage.withLock({ $0 }) {
    throw Failure(.unreachable, "cannot discover: \(cause)")
  }
  return sightings.withLock { $0.values }
}
