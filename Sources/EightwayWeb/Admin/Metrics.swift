import EightwayLinux
import EightwayRelay
import EightwayRouter

/// A status in Prometheus's text format. Every label's value comes from a fixed set in this
/// program, so neither peers nor the config can add a series.
struct Metrics {
  private(set) var text = ""

  init(_ status: Status, process: ProcessUsage) {
    let (counts, totals) = (status.counts, status.totals)
    family("build_info", "The running version.", label: "version", [status.version: 1])
    add("uptime_seconds", "Time since the relay started.", status.uptimeSeconds)
    add("config_ok", "0 if the last reload failed.", status.configProblem == nil ? 1 : 0)
    add("needs_restart", "Changed settings that only a restart applies.", status.needsRestart.count)
    add(
      "discovery_ok", "0 if discovery is on but Avahi is missing.",
      status.discovery == .unavailable ? 0 : 1)

    add("peers", "Seats held on this relay.", counts.peers)
    add("peers_away", "Seats whose peer has no connection.", counts.away)
    add("peers_stuck", "Seats whose peer has stopped acknowledging.", counts.stuck)
    add("peers_limit", "limits.peers.", status.limits.peers)
    add("remote_peers", "Seats held on other relays, in shared services.", counts.remotePeers)
    add("pending_peers", "Peers that are advertised but in no session.", counts.pending)
    add("sessions", "Sessions with anyone in them.", counts.sessions)
    add("meshes", "Meshes with anyone in them.", counts.meshes)
    add("connections", "Open connections of peers and links.", counts.connections)
    add("handshakes", "Connections that have not finished their handshake.", counts.handshakes)

    add(
      "backbone_ok", "0 if a backbone is set but not connected.",
      status.backbone?.problem == nil ? 1 : 0)
    add(
      "backbone_relays", "Relays on the backbone with a service in common.",
      status.backbone?.announced ?? 0)
    add("warnings", "Faults of the set-up; the status names them.", status.warnings?.count ?? 0)
    add("links", "Relays linked with no other between, over TCP or the backbone.", counts.links)
    add("links_down", "Relays that are dialled but not linked.", status.dials.count { !$0.linked })
    add(
      "link_round_trip_seconds", "The longest round trip of any link; the status has each.",
      Double((status.links ?? []).map(\.roundTripMilliseconds).max() ?? 0) / 1000)
    add("reachable_relays", "Other relays in reach, directly or not.", status.relays.count - 1)
    let disputes = status.relays.reduce(0) { $0 + $1.notShared.count }
    add("unshared_services", "Services that a relay in reach does not agree on.", disputes)

    let kept = status.store?.services ?? []
    add("store_ok", "0 if the store has a fault.", status.store?.problem == nil ? 1 : 0)
    add("store_faults_total", "Faults of the store, and damage found.", status.store?.faults ?? 0)
    add("store_bytes", "What counts against keep.size.", kept.reduce(0) { $0 + $1.bytes })
    add(
      "store_size_ratio", "The part of keep.size that is taken, in the fullest service.",
      kept.map { Double($0.bytes) / Double($0.limitBytes) }.max() ?? 0)
    add("store_messages", "Messages, keys and files kept.", kept.reduce(0) { $0 + $1.messages })
    add(
      "store_missing_files", "Shared files that have yet to come from another box.",
      kept.reduce(0) { $0 + $1.missingFiles })
    add(
      "store_lag_seconds", "The longest wait for what another box keeps; the status has each.",
      kept.flatMap(\.boxes).map(\.lagSeconds).max() ?? 0)

    let held = [
      "replay": counts.replayBytes, "input": counts.inputBytes, "output": counts.outputBytes,
      "members": counts.memberBytes ?? 0,
    ]
    family("held_bytes", "What is counted against limits.memory.", label: "use", held)
    add("memory_limit_bytes", "limits.memory.", status.limits.memoryBytes)

    add(
      "loop_delay_seconds", "The longest turn of the relay's loop in the last minute.",
      status.loopDelaySeconds ?? 0)
    let busiest = (status.busiest ?? []).enumerated().map { ("\($0 + 1)", $1) }
    func ranked(_ name: String, _ help: String, _ value: (StatusSnapshot.BusyPeer) -> some Numeric)
    {
      family(
        "busiest_peer_\(name)", "\(help) of the busiest peers, whom the status names.",
        label: "rank", Dictionary(uniqueKeysWithValues: busiest.map { ($0, value($1)) }))
    }
    ranked("load_ratio", "The part of the loop's time that goes on each", \.load)
    ranked("messages_per_second", "The rate of messages from each", \.messagesPerSecond)
    ranked("bytes_per_second", "The rate of bytes from each", \.bytesPerSecond)

    add("messages_total", "Messages taken from this relay's peers.", totals.messages)
    add("deliveries_total", "Messages written to this relay's peers.", totals.deliveries)
    add("datagram_deliveries_total", "Deliveries that went over UDP.", totals.datagramDeliveries)
    add("joins_total", "Seats given.", totals.joins)
    add("received_bytes_total", "Bytes from peers and links, without TLS.", totals.receivedBytes)
    add("sent_bytes_total", "Bytes to peers and links, without TLS.", totals.sentBytes)
    family("drops_total", "Things discarded.", label: "reason", status.drops)
    family("refusals_total", "Connections and joins turned down.", label: "reason", status.refusals)

    add("process_cpu_seconds_total", "CPU time used.", process.cpuSeconds)
    add("process_resident_memory_bytes", "Memory in use.", process.residentBytes)
    add("process_open_fds", "Open file descriptors.", process.openFiles)
    add("process_max_fds", "The limit on file descriptors.", process.fileLimit)
  }

  private mutating func add(_ name: String, _ help: String, _ value: some Numeric) {
    declare(name, help)
    text += "eightway_\(name) \(value)\n"
  }

  private mutating func family(
    _ name: String, _ help: String, label: String, _ values: [String: some Numeric]
  ) {
    declare(name, help)
    for (key, value) in values.sorted(by: { $0.key < $1.key }) {
      text += "eightway_\(name){\(label)=\"\(key)\"} \(value)\n"
    }
  }

  private mutating func declare(_ name: String, _ help: String) {
    let kind = name.hasSuffix("_total") ? "counter" : "gauge"
    text += "# HELP eightway_\(name) \(help)\n# TYPE eightway_\(name) \(kind)\n"
  }
}
