import EightwayLoadTest
import EightwayRelay
import EightwayWire
import FoundationEssentials

extension Status {
  /// The status page, as tables.
  var report: String {
    let names = Dictionary(relays.map { ($0.node, $0.name) }) { first, _ in first }
    let relayRows = relays.map {
      [
        $0.name, $0.id, "\($0.peers)",
        $0.links.compactMap { names[$0] }.sorted().joined(separator: ", "),
      ]
    }
    let peerRows = sessions.flatMap { session in
      session.meshes.flatMap { mesh in
        mesh.peers.enumerated().map { index, peer in
          [
            index == 0
              ? "\(session.name)/\(mesh.name) (\(mesh.peers.count)/\(session.meshSize))" : "",
            peer.name, String(peer.id.prefix(8)),
            [peer.role, peer.pass].compactMap { $0 }.joined(separator: " "),
            names[peer.node] ?? "(out of reach)",
            peer.away ? "away" : peer.stuck ? "stuck" : "here", peer.backlogBytes.asSize,
            peer.info.listed,
          ]
        }
      }
    }
    return [
      "\(name.printable): eightway \(version.printable)\n"
        + table(summary.map { [$0.0, $0.1.printable] }),
      problems.isEmpty ? nil : "Problems\n" + table(problems.map { [$0.text.printable] }),
      section("Relays", ["NAME", "ID", "PEERS", "LINKED TO"], relayRows),
      section(
        "Links", ["TO", "ADDRESS", "ROUND TRIP", "SENT/S", "RECEIVED/S"],
        (links ?? []).map {
          [
            $0.name, $0.address, "\($0.roundTripMilliseconds) ms", $0.sentBytesPerSecond.asSize,
            $0.receivedBytesPerSecond.asSize,
          ]
        }),
      section(
        "Kept", ["SERVICE", "MESSAGES", "SIZE", "MISSING FILES", "BEHIND"],
        (store?.services ?? []).map { service in
          [
            service.name, "\(service.messages)",
            "\(service.bytes.asSize) of \(service.limitBytes.asSize)", "\(service.missingFiles)",
            service.boxes.map { "\($0.name) \(Int(exactly: $0.lagSeconds.rounded()) ?? 0) s" }
              .joined(separator: ", "),
          ]
        }),
      section(
        "Busiest peers", ["NAME", "ID", "SERVICE", "LOAD", "MESSAGES/S", "BYTES/S"],
        (busiest ?? []).map {
          [
            $0.name, String($0.id.prefix(8)), $0.service,
            "\(Int(exactly: ($0.load * 100).rounded()) ?? 0)%", "\($0.messagesPerSecond)",
            $0.bytesPerSecond.asSize,
          ]
        }),
      section(
        "Peers", ["MESH", "NAME", "ID", "PASS", "RELAY", "STATE", "BACKLOG", "INFO"], peerRows),
      section(
        "Recent refusals", ["TIME", "ADDRESS", "TIMES", "REASON", "CAUSE"],
        (recentRefusals ?? []).map {
          [
            Date(timeIntervalSince1970: Double($0.time) / 1000).clockText, $0.address,
            "\($0.count)", $0.reason, $0.message,
          ]
        }),
      section(
        "Pending: advertised, but in no session", ["SERVICE", "NAME", "ID", "INFO"],
        pending.map { [$0.service, $0.name ?? "", String($0.id.prefix(8)), $0.info.listed] }),
    ].compactMap { $0 }.joined(separator: "\n\n")
  }

  private var summary: [(String, String)] {
    func nonZero(_ counts: [String: Int]) -> String {
      let shown = counts.filter { $0.value > 0 }.mapValues(String.init)
      return shown.isEmpty ? "none" : shown.listed
    }
    let seconds = Int(exactly: uptimeSeconds.rounded()) ?? 0
    return [
      ("listening", listen),
      ("up", "\(seconds / 86_400)d \(seconds / 3600 % 24)h \(seconds / 60 % 60)m \(seconds % 60)s"),
      ("discovery", discovery.rawValue),
      ("backbone", backbone.map { "\($0.announced) relays announced" } ?? "none"),
      ("peers", "\(counts.peers) of \(limits.peers); \(counts.away) away, \(counts.stuck) stuck"),
      ("replay", "\(counts.replayBytes.asSize) of \(limits.memoryBytes.asSize)"),
      (
        "other memory",
        "input \(counts.inputBytes.asSize), output \(counts.outputBytes.asSize)"
          + (counts.memberBytes.map { ", members \($0.asSize)" } ?? "")
      ),
      (
        "loop delay",
        loopDelaySeconds.map { "at most \(($0 * 1e6).asTime) in the last minute" } ?? "unknown"
      ),
      ("messages", "\(totals.messages) taken, \(totals.deliveries) delivered"),
      ("drops", nonZero(drops)),
      ("refusals", nonZero(refusals)),
    ] + (ownDials ?? []).map { ("not linked", "\($0) leads only to this relay") }
  }
}
