import EightwayPlatform
import EightwayRouter
import EightwayWire

/// Puts what happens in a relay into lines, and keeps their number bounded whatever peers do.
final class RelayLog {
  private typealias Kind = LogEntry.Kind

  private static let period = Interval.seconds(60)

  private let sink: (LogEntry) -> Void
  private var counts: [Kind: Int] = [:]
  private var reportedDrops: [DropReason: Int] = [:]
  private var strangers = BoundedMap<String, Void>(capacity: 256)
  /// The relays whose senders have had to wait in this period.
  private var postponed: Set<DisplayName> = []
  private(set) var nextSummary = Instant.zero

  init(_ sink: @escaping (LogEntry) -> Void) { self.sink = sink }

  /// For what no peer can cause at will, and so needs no limit.
  func write(_ level: LogLevel, _ line: String) { sink(LogEntry(level, .relay, line)) }

  func serving(_ policy: Policy) {
    guard let services = policy.services else {
      return write(.warning, "every service is open: anyone who can reach this relay may join")
    }
    for (type, service) in services.sorted(by: { $0.key.description < $1.key.description }) {
      if service.isOpen {
        write(.warning, "\(type) is open: anyone who can reach this relay may join")
      } else {
        write(
          .info,
          "\(type) is served to holders of its key\(service.roles.isEmpty ? "" : " or a pass")")
      }
      if let keep = service.keep {
        write(.info, "\(type) is kept for \(keep.lifetime), in state_dir")
      }
    }
  }

  func stopped(drops: [DropReason: Int]) {
    summarize(drops: drops, now: nextSummary)
    write(.info, "stopped")
  }

  func record(_ notice: Notice) {
    switch notice {
    case .joined(let member):
      say(.roster, "\(member.title) joined \(member.session)/\(member.mesh)")
    case .away(let member):
      say(.roster, "\(member.title) is away from \(member.session)")
    case .returned(let member):
      say(.roster, "\(member.title) is back in \(member.session)")
    case .left(let member, let reason):
      say(.roster, "\(member.title) left \(member.session)\(reason == .left ? "" : ": \(reason)")")
    case .stuck(let member):
      say(.stuck, .warning, "\(member.title) is stuck: it has stopped acknowledging messages")
    case .refused(let address, let failure):
      say(.refusal, .warning, "refused \(address): \(failure.message) (\(failure.reason))")
    case .closed(let address, let failure):
      say(.connection, .debug, "the connection with \(address) ended: \(failure.message)")
    case .linked(let name, let address):
      say(.link, "linked to \(name.text.quoted) at \(address)")
    case .unlinked(let name, let failure):
      say(.link, .warning, "lost the link to \(name.text.quoted): \(failure.message)")
    case .reachable(let count):
      say(.link, "other relays in reach: \(count)")
    case .notShared(let service, let name, let cause):
      say(.link, .warning, "\(service) is not shared with \(name.text.quoted): \(cause)")
    case .restarted(let name, let failure):
      say(.link, .warning, "starting over with \(name.text.quoted): \(failure.message)")
    case .postponed(let name, let failure):
      guard postponed.insert(name).inserted else { return }
      say(.link, .warning, "a sender on \(name.text.quoted) has to wait: \(failure.message)")
    case .storeFault(let cause?):
      say(
        .store, .error, "nothing is being kept, since the store in state_dir has a fault: \(cause)")
    case .storeFault(nil):
      say(.store, "the store works again")
    case .storeSetAside(let place, let cause):
      say(
        .store, .error,
        "the store is damaged (\(cause)); it has been moved to \(place.printable), and a new one will fill from other boxes"
      )
    case .fileNotStored(let cause):
      say(.store, .error, "a shared file could not be stored in state_dir: \(cause)")
    case .damagedFile(let name):
      say(
        .store, .error,
        "the shared file \(name.quoted) is damaged; it has been moved to store/damaged, and will be copied from other boxes"
      )
    case .expiredWhileOff(let downtime):
      say(
        .store,
        "by the date, the store was last used \(downtime.milliseconds / 3_600_000) h ago; dropping what is older than keep.for"
      )
    case .unkept(let service):
      say(
        .store, .warning,
        "\(service) has no `keep`, so what the store has of it will not expire; to erase that, give it `keep: {for: 1s}` for a moment"
      )
    case .moderated(let moderator, let deed):
      say(.moderation, "\(moderator) \(deed)")
    case .accessProblem(let problem):
      say(.moderation, .warning, problem)
    case .badCopy(let name, let failure):
      say(.store, .warning, "cannot copy what \(name.text.quoted) keeps: \(failure.message)")
    }
  }

  func cannotLink(to address: Address, _ failure: Failure) {
    say(.link, .warning, "cannot link to \(address): \(failure.message); still trying")
  }

  func keepsLosingLink(to address: Address, cause: String) {
    say(.link, .warning, "the link to \(address) gets nowhere: \(cause)")
  }

  func backbone(problem: String?) {
    guard let problem else { return say(.link, "connected to the backbone") }
    say(.link, .warning, "no backbone: \(problem); still trying")
  }

  func otherLinkKey(of id: NodeID, at address: Address) {
    warnOnce(of: "\(id)", "not linking to the relay at \(address): it has another link key")
  }

  func hasSameID(_ twin: Sighting) { warnOnce(of: twin.name, Self.sameID(as: twin)) }

  static func sameID(as twin: Sighting) -> String {
    "the relay \(twin.name.quoted) has this relay's ID, so the two share a relay.key or a tls.key_file; "
      + "on one box, remove relay.key from state_dir or move tls to web.tls, and restart"
  }

  private func warnOnce(of relay: String, _ line: String) {
    guard strangers[relay] == nil else { return }
    strangers.insert((), for: relay)
    say(.discovery, .warning, line)
  }

  func record(_ event: DiscoveryEvent) {
    switch event {
    case .unavailable(let cause):
      say(.discovery, .warning, "no discovery, so peers need this relay's address: \(cause)")
    case .denied(let failure): record(.unavailable(failure.message))
    case .available:
      say(.discovery, "discovery is available again")
    case .published(let name):
      say(.discovery, "advertised as \(name.quoted)")
    case .notPublished(let cause):
      say(.discovery, .warning, "Avahi would not advertise this relay: \(cause)")
    case .found, .lost, .named:
      break
    }
  }

  /// Once a period, tells of lines left out and of new drops.
  func summarize(drops: @autoclosure () -> [DropReason: Int], now: Instant) {
    guard now >= nextSummary else { return }
    nextSummary = now + Self.period
    for kind in Kind.allCases where counts[kind, default: 0] > kind.budget {
      let line = "\(counts[kind, default: 0] - kind.budget) more \(kind) lines were left out"
      sink(LogEntry(kind == .connection ? .debug : kind == .roster ? .info : .warning, kind, line))
    }
    (counts, postponed) = ([:], [])
    let drops = drops()
    let news = DropReason.allCases.compactMap { reason -> String? in
      let count = drops[reason, default: 0] - reportedDrops[reason, default: 0]
      return count > 0 ? "\(reason.rawValue)=\(count)" : nil
    }
    if !news.isEmpty { write(.info, "dropped: \(news.joined(separator: " "))") }
    reportedDrops = drops
  }

  private func say(_ kind: Kind, _ level: LogLevel, _ line: @autoclosure () -> String) {
    counts[kind, default: 0] += 1
    if counts[kind, default: 0] <= kind.budget { sink(LogEntry(level, kind, line())) }
  }

  private func say(_ kind: Kind, _ line: @autoclosure () -> String) {
    say(kind, .info, line())
  }
}

extension LogEntry.Kind {
  /// The most lines in one period.
  fileprivate var budget: Int {
    self == .moderation ? 1000 : [.roster, .link, .connection].contains(self) ? 100 : 10
  }
}
