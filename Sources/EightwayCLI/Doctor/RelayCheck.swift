import EightwayLinux
import EightwayPlatform
import EightwayWire

/// Tries a relay's own port as a peer would: each address, UDP, its services, and discovery.
struct RelayCheck: Sendable {
  private let given: Address
  private let isLocal: Bool
  private var usesDiscovery = true
  private var expectedID: String?
  /// Those of the relays that it is linked to.
  private var linkedIDs: [String] = []
  private var services: [(type: ServiceType, key: SharedKey?)] = []

  init(remote address: Address) { (given, isLocal) = (address, false) }

  init(local box: BoxCheck) {
    let status = try? box.status?.get()
    given = status.flatMap { try? Address(listening: $0.listen) } ?? box.config.relay.listen
    (isLocal, usesDiscovery, expectedID) = (true, box.config.relay.usesDiscovery, status?.id)
    linkedIDs = status?.relays.dropFirst().map(\.id) ?? []
    services = (box.config.relay.policy.services ?? [:]).map { ($0.key, $0.value.keys.first) }
      .sorted { $0.type.description < $1.type.description }
  }

  func run(seeing adverts: Result<[Sighting], any Error>) async -> [Finding] {
    let addresses: [Address]
    do { addresses = try await self.addresses() } catch {
      return [
        .problem("address", "\(given.host): \(error)", cure: "name the box by its IP address")
      ]
    }
    let visits = await withTaskGroup { group in
      for (index, address) in addresses.enumerated() {
        group.addTask { (index, await visit(address)) }
      }
      return await group.reduce(into: []) { $0.append($1) }.sorted { $0.0 < $1.0 }.map(\.1)
    }
    var findings = visits.flatMap(\.findings)
    if isLocal, addresses.allSatisfy(\.isLoopback) {
      findings.append(
        given.isLoopback
          ? .note(
            "address", "only this machine can reach \(given)",
            cure: "set listen to [::]:\(given.port)")
          : .problem(
            "address", "this machine has no network address", cure: "bring up its Wi-Fi or cable"))
    }
    guard let working = visits.first(where: { $0.id != nil }), let id = working.id else {
      return findings
    }
    for (type, key) in services {
      switch await probeHandshake(at: working.address, for: type, key: key) {
      case .success:
        findings.append(.ok("service", "\(type) admits \(key == nil ? "anyone" : "its key")"))
      case .failure(let failure):
        let cure =
          failure.reason == .busy
          ? "raise that limit" : "reload the relay, if its config has changed"
        findings.append(.problem("service", "\(type) refuses: \(failure)", cure: cure))
      }
    }
    guard usesDiscovery else {
      return findings + [.note("discovery", "it is off, so peers need the relay's address")]
    }
    do { return findings + judge(try adverts.get(), for: id) } catch {
      let cure = "install and start avahi-daemon here; meanwhile peers can give --relay"
      return findings + [
        Finding(
          level: isLocal ? .problem : .note, subject: "discovery", text: "\(error)", cure: cure)
      ]
    }
  }

  private func addresses() async throws -> [Address] {
    guard isLocal else {
      let loop = LinuxPlatform().loop
      return try await withCheckedThrowingContinuation { waiter in
        loop.execute { loop.resolve(given) { waiter.resume(with: $0) } }
      }
    }
    guard given.isEverywhere else { return [given] }
    let hosts = LinuxPlatform().addresses.filter { !$0.isVirtual }.map(\.host)
      .filter { given.host.contains(":") || !$0.contains(":") }
    return (hosts.isEmpty ? ["127.0.0.1"] : hosts).map { Address(host: $0, port: given.port) }
  }

  private func visit(_ address: Address) async -> (
    address: Address, id: NodeID?, findings: [Finding]
  ) {
    func failed(_ text: String, cure: String?) -> (Address, NodeID?, [Finding]) {
      (address, nil, [.problem("address", "\(address): \(text)", cure: cure)])
    }
    let id: NodeID
    do { id = try await probeTLS(at: address).get().relayID } catch {
      let cure =
        if error.reason == .timeout {
          "restart the relay, which takes the connection and then says nothing"
        } else if error.message.contains("timed out") {
          "let TCP \(address.port) through the firewall, and turn off the Wi-Fi's client isolation"
        } else {
          "start the relay, and see that its `listen` has this address and port"
        }
      return failed(error.message, cure: cure)
    }
    guard expectedID == nil || expectedID == id.description else {
      return failed("another relay answers, with the ID \(id)", cure: "give each its own port")
    }
    if case .failure(let failure) = await probeDatagrams(at: address) {
      // Whatever else speaks TLS has no DTLS either, and a relay refuses in its own words.
      if let any = try? ServiceType("doctor"),
        case .failure(let answer) = await probeHandshake(at: address, for: any, key: nil),
        answer.reason == .protocolError
      {
        return failed(answer.message, cure: nil)
      }
      return (
        address, id,
        [
          .ok("address", "\(address) takes TCP"),
          .problem(
            "UDP", "\(address): \(failure), so unreliable messages go over TCP",
            cure: failure.reason == .timeout
              ? "let UDP \(address.port) through the firewall"
              : "give the relay a certificate with a P-256 or RSA key"),
        ]
      )
    }
    return (address, id, [.ok("address", "\(address) takes TCP and UDP")])
  }

  private func judge(_ sightings: [Sighting], for id: NodeID) -> [Finding] {
    let daemons = sightings.compactMap { sighting in
      (try? RelayAdvert(txt: sighting.txt)).flatMap {
        $0.host == nil ? (name: sighting.name, id: $0.id) : nil
      }
    }
    let own = Set(daemons.filter { $0.id == id }.map(\.name)).sorted()
    var findings: [Finding] = []
    if let name = own.first {
      findings.append(.ok("discovery", "it is advertised as \(name.quoted)"))
    } else {
      // Another box may have discovery off, or be beyond a router.
      findings.append(
        Finding(
          level: isLocal ? .problem : .note, subject: "discovery",
          text: "its advert is not seen here, so peers need its address",
          cure:
            "run avahi-daemon on the box, let UDP 5353 through, and turn off the Wi-Fi's client isolation"
        ))
    }
    // The box's own status makes a problem of it, unless they are linked.
    if own.count > 1 {
      findings.append(
        .note(
          "discovery", "\(own.map(\.quoted).joined(separator: " and ")) have the same ID",
          cure: "if one box is a copy, remove relay.key from its state_dir and restart it"))
    }
    let apart = Set(
      daemons.filter { $0.id != id && !linkedIDs.contains($0.id.description) }.map(\.name))
    guard expectedID != nil else { return findings }
    return findings
      + apart.sorted().prefix(8).map {
        .note(
          "discovery", "the relay \($0.quoted) is on this network, and is not linked to this one",
          cure: "if they serve the same people, give both the same links.key_file")
      }
  }
}
