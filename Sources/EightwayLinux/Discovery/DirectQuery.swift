import CEightwayAvahi
import EightwayPlatform
import EightwayWire
import Glibc

/// Finds the adverts that Avahi misses. Its cache holds about 800 adverts of any kind, and then
/// ignores all newcomers. So this also asks each network by a one-shot query (RFC 6762, section
/// 5.1), whose answers come straight here. It belongs to the discovery's thread.
final class DirectQuery {
  /// Avahi has usually answered by then.
  private static let firstWait = Interval.milliseconds(300)
  private static let roundsToLive = 3

  private let type: String
  private let poll: UnsafePointer<AvahiPoll>
  private let report: (DiscoveryEvent) -> Void
  /// One for each interface and IP version, made afresh each round, since interfaces change.
  private var sockets: [(file: Int32, interface: AvahiIfIndex, watch: OpaquePointer?)] = []
  private var answers: [Sighting] = []
  private var reported = BoundedMap<String, (sighting: Sighting, round: Int)>(capacity: 1024)
  private var round = 0
  private let start: Instant
  private var lastRound = Instant.zero

  init(
    for type: String, poll: UnsafePointer<AvahiPoll>, now: Instant,
    report: @escaping (DiscoveryEvent) -> Void
  ) {
    (self.type, self.poll, self.report, start) = (type, poll, report, now)
  }

  func nextRound(for need: BrowseNeed) -> Instant {
    guard round > 0 else { return start + Self.firstWait }
    return lastRound + .seconds(need == .urgent ? 2 : need == .occasional ? 10 : 60)
  }

  /// `known` has the names that Avahi reports itself.
  func reconcile(known: Set<String>, need: BrowseNeed, now: Instant) {
    for sighting in exchange(&answers, with: []) where !known.contains(sighting.name) {
      if let displaced = reported.insert((sighting, round), for: sighting.key) {
        report(.lost(key: displaced.sighting.key))
      }
      report(.found(sighting))
    }
    lose { known.contains($0.sighting.name) || $0.round + Self.roundsToLive <= round }
    guard now >= nextRound(for: need) else { return }
    (round, lastRound) = (round + 1, now)
    closeSockets()
    ask()
  }

  func close() {
    closeSockets()
    lose { _ in true }
  }

  private func lose(where isGone: ((sighting: Sighting, round: Int)) -> Bool) {
    for key in reported.values.filter(isGone).map(\.sighting.key) {
      reported.remove(key)
      report(.lost(key: key))
    }
  }

  private func closeSockets() {
    for (file, _, watch) in exchange(&sockets, with: []) {
      poll.pointee.watch_free(watch)
      Glibc.close(file)
    }
  }

  private func ask() {
    let question = DNSMessage.query(for: type)
    for (family, index) in Self.interfacesInUse {
      let file = eightway_ask_mdns(family, index, question, question.count)
      guard file >= 0 else { continue }
      let watch = poll.pointee.watch_new(
        poll, file, AVAHI_WATCH_IN,
        { _, file, _, context in unwrap(context, as: DirectQuery.self).read(file) },
        Unmanaged.passUnretained(self).toOpaque())
      sockets.append((file, AvahiIfIndex(index), watch))
    }
  }

  /// Those on which the mDNS group has been joined, so that what Avahi's config denies is left alone.
  private static var interfacesInUse: [(family: Int32, index: UInt32)] {
    let tables = [
      (AF_INET, "igmp", "FB0000E0"), (AF_INET6, "igmp6", "ff0200000000000000000000000000fb"),
    ]
    return tables.flatMap { family, table, group in
      let text = (try? TextFile.text(at: "/proc/self/net/" + table, limit: 1 << 20)) ?? ""
      var index: UInt32?
      // An interface's lines start with its index, or are indented below one that does.
      return text.split(separator: "\n").compactMap { line in
        index = UInt32(line.prefix(while: \.isNumber)) ?? index
        return line.contains(group) ? index.map { (family, $0) } : nil
      }
    }
  }

  private func read(_ file: Int32) {
    var packet = [UInt8](repeating: 0, count: 9000)
    let count = recv(file, &packet, packet.count, 0)
    guard count > 0, let interface = sockets.first(where: { $0.file == file })?.interface else {
      return
    }
    answers += DNSMessage(Array(packet[..<count])).sightings(of: type, on: interface)
  }
}
