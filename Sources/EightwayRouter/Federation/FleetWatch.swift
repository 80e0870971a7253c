import EightwayWire

/// Notices dead relays on the backbone, at a cost for each relay that does not grow with the fleet.
///
/// As in SWIM, the relays of a large service send no heartbeats. Each asks about two others a second
/// for an echo, so each is asked about twice a second. Whoever gets no answer tells the rest, and
/// each of those then asks for itself: a link is never closed on another relay's word.
final class FleetWatch {
  /// On a link with heartbeats, a longer silence means that the other end is being quiet.
  private static let missedHeartbeat = Interval.milliseconds(1500)
  private static let lateAnswer = Interval.milliseconds(900)
  /// Between two messages to everyone. A slow broker makes many late, and must not be given more.
  private static let rest = Interval.seconds(3)

  private let federation: Federation
  private let network: Network
  private let context: Context
  /// How many of the relays that can be quiet share each service, as last counted.
  private var crowds: [ServiceType: Int] = [:]
  private var nextCount = Instant.zero
  private var nextAlarm = Instant.zero
  private var nextRollCall = Instant.zero
  private var lastSilence: (runID: RelayRunID, time: Instant) = (0, .zero)

  init(federation: Federation, network: Network, context: Context) {
    (self.federation, self.network, self.context) = (federation, network, context)
  }

  /// For each leaf link, about once a second.
  func check(_ link: Link) {
    let (connection, now) = (link.connection, context.now)
    guard let runID = link.neighbour?.runID, network.leafTo[runID] === link,
      let remote = federation[runID], case let crowd = crowd(around: remote),
      crowd >= context.flow.crowd
    else {
      connection.liveness?.mode = .pinging
      link.nextQuestion = .never
      let isMissed = now >= connection.lastHeard + Self.missedHeartbeat
      return isMissed ? network.mark(link) : network.measure(link)
    }
    let isDue = now >= link.nextQuestion
    link.nextQuestion = nextTurn(of: runID, every: max(1, crowd / 2))

    let isLate = now >= connection.lastHeard + Self.lateAnswer + (connection.roundTrip ?? .zero) * 2
    if link.question == .routine, isLate {
      raiseAlarm(about: runID, on: link)
    } else if link.question == nil, isDue {
      ask(link, as: .routine)
    } else if link.question == nil, remote.channel.isIdle {
      connection.liveness?.mode = .resting
    } else if connection.liveness?.mode != .asking {
      // What the channel has sent is as good as a question.
      connection.expectAnswer()
    } else if isLate {
      if link.question == .suspicion { noteSilence(of: runID) }
      network.mark(link)
    }
  }

  func check(suspect runID: RelayRunID) { network.leafTo[runID].map { ask($0, as: .suspicion) } }

  private var quietLinks: [Link] {
    network.activeLinks.filter { $0.connection.liveness?.mode != .pinging }
  }

  /// It asks all the others too, since this may be the relay that is cut off.
  private func raiseAlarm(about runID: RelayRunID, on silent: Link) {
    silent.question = .suspicion
    guard context.now >= nextAlarm else { return }
    nextAlarm = context.now + Self.rest
    for link in quietLinks where link !== silent { link.write(.suspect(runID)) }
    askEveryone()
  }

  /// Two that are silent together may mean a split, with more behind it than anyone has named.
  private func noteSilence(of runID: RelayRunID) {
    let (other, time) = exchange(&lastSilence, with: (runID, context.now))
    if other != runID, context.now < time + Self.lateAnswer * 2 { askEveryone() }
  }

  private func askEveryone() {
    guard context.now >= nextRollCall else { return }
    nextRollCall = context.now + Self.rest
    for link in quietLinks where link.question == nil { ask(link, as: .suspicion) }
  }

  private func ask(_ link: Link, as question: Link.Question) {
    guard exchange(&link.question, with: question) == nil else { return }
    if link.connection.liveness?.mode == .resting { link.connection.expectAnswer() }
    network.mark(link)
  }

  /// Run IDs are random, so the turns of those who ask one relay are spread over the `seconds`.
  private func nextTurn(of runID: RelayRunID, every seconds: Int) -> Instant {
    let phase = Int(((runID &+ 3 &* context.runID) >> 8) % UInt64(seconds))
    let start = context.now + .seconds(phase) + .milliseconds(1)
    return start.rounded(upTo: .seconds(seconds)) + .seconds(-phase)
  }

  /// The largest among the services that the two share.
  private func crowd(around remote: RemoteRelay) -> Int {
    if context.now >= nextCount {
      (crowds, nextCount) = ([:], context.now + .milliseconds(500))
      for other in federation.remotes where other.mayBeQuiet && network.leafTo[other.runID] != nil {
        for service in other.agreement?.shared ?? [] { crowds[service, default: 0] += 1 }
      }
    }
    return remote.mayBeQuiet ? remote.agreement?.shared.map { crowds[$0] ?? 0 }.max() ?? 0 : 0
  }
}
