import EightwayPlatform
import EightwayWire

/// One load test: everyone joins, sends, waits for what is on its way, and leaves. Its state
/// belongs to the loop's thread.
package final class LoadRun: @unchecked Sendable {
  package enum Phase: String, Sendable { case joining, sending, draining, leaving }

  package struct Progress: Sendable {
    package let phase: Phase
    package let fraction: Double
    package let latest: Report.Sample?
    package let faults: Int
  }

  private static let joinsAtOnce = 64
  /// Sends that are this late do not wait for the end of a turn.
  private static let overdue = 10_000_000
  private static let second = 1_000_000_000

  private let scenario: Scenario
  private let loop: any EventLoop
  private let connect: (Participant) -> any LoadPeer
  private let onProgress: (Progress) -> Void
  private let meter: Meter
  private let testSessions: [TestSession]
  private let participants: [Participant]
  private var recorder: Recorder
  private var phase = Phase.joining
  private var pacer: Pacer?
  private var alarm: (any Alarm)?
  private var waiter: CheckedContinuation<Report, any Error>?
  private var outcome: Result<Report, Failure>?
  private var isImpatient = false
  private var started = 0
  private var churned = 0
  private var sending = 0..<0
  /// `Int.max` while sends are being made.
  private var nextSend = Int.max
  /// The first send that has been made in the middle of this turn.
  private var firstOverdue: Int?
  private var nextLook = 0
  /// A phase gives up once this has stood still for too long.
  private var headway = (mark: -1, at: 0)

  package init(
    _ scenario: Scenario, on loop: any EventLoop, server: @escaping () -> ServerUsage?,
    connect: @escaping (Participant) -> any LoadPeer, onProgress: @escaping (Progress) -> Void
  ) {
    (self.scenario, self.loop, self.connect, self.onProgress) = (
      scenario, loop, connect, onProgress
    )
    let meter = Meter(size: scenario.size)
    self.meter = meter
    testSessions = (0..<scenario.sessions).map {
      TestSession(size: scenario.size(ofSession: $0), senders: scenario.senders ?? .max)
    }
    var all: [Participant] = []
    for (session, testSession) in testSessions.enumerated() {
      for place in 0..<testSession.ledger.size {
        all.append(
          Participant(
            number: all.count, session: session, place: place, in: testSession, meter: meter,
            isEchoing: scenario.rate == .echo))
      }
    }
    participants = all
    recorder = Recorder(scenario, meter: meter, testSessions: testSessions, server: server)
  }

  /// Throws if the peers could not all join.
  package func finish() async throws -> Report {
    try await withCheckedThrowingContinuation { waiter in
      loop.execute { [self] in
        self.waiter = waiter
        alarm = loop.makeAlarm(advance)
        if scenario.rate == .flatOut { meter.onArrival = alarm?.ringThisTurn }
        if case .perSecond = scenario.rate { meter.onPause = { [weak self] in self?.keepPace() } }
        alarm?.ringThisTurn()
      }
    }
  }

  /// Stops sending early. What has been sent is still checked.
  package func stop() {
    loop.execute { [self] in
      if phase == .joining {
        leave(with: .failure(Failure(.left, "stopped before everyone had joined")))
      }
      guard phase == .sending else {
        isImpatient = phase == .draining
        return
      }
      recorder.wasCutShort = true
      endSending()
    }
  }

  private func advance() {
    let now = System.nanoseconds
    var next = Int.max
    if phase == .joining { join() }
    if phase == .sending { next = send(at: now) }
    if now >= nextLook { look(at: now) }
    // The loop's timers count milliseconds, so the last of a wait is spent polling.
    let wait = (min(next, nextLook + 2_000_000) - now) / 1_000_000 - 1
    if wait <= 0 { alarm?.ringThisTurn() } else { alarm?.set(to: loop.now + .milliseconds(wait)) }
    recorder.turnEnded(at: now, isPolling: wait <= 0)
  }

  private func join() {
    while meter.joining < Self.joinsAtOnce, started < participants.count, meter.failures == 0 {
      participants[started].start(connect)
      started += 1
    }
  }

  /// A turn that serves thousands of peers is long, and the sends would follow it in a clump.
  private func keepPace() {
    guard phase == .sending, case let now = System.nanoseconds, now - Self.overdue > nextSend
    else { return }
    let start = firstOverdue ?? nextSend
    firstOverdue = start
    recorder.fellBehind(by: now - start, for: now - nextSend)
    makeDueSends(at: now)
    // The turn's quota is used up.
    if nextSend <= now { nextSend = .max }
  }

  private func makeDueSends(at now: Int) {
    if now >= meter.countsFrom { recorder.beginWindow() }
    nextSend = .max
    nextSend = pacer?.advance(to: now) ?? .max
  }

  private func send(at now: Int) -> Int {
    pacer?.beginTurn()
    makeDueSends(at: now)
    firstOverdue = nil
    let next = nextSend
    guard now < sending.upperBound || next != .max else {
      endSending()
      return .max
    }
    while Double(churned + 1) <= scenario.churn * Double(now - sending.lowerBound) / 1e9 {
      churned += 1
      guard let victim = participants.randomElement(), victim.phase == .present, !victim.isOffline
      else { continue }
      victim.onLeft = { [unowned self, unowned victim] in
        if phase == .sending { victim.start(connect) }
      }
      if churned.isMultiple(of: 2) { victim.leave() } else { victim.drop() }
    }
    return next
  }

  private func endSending() {
    recorder.endWindow()
    (phase, meter.isSending) = (.draining, false)
  }

  /// The checks that are too dear for every turn.
  private func look(at now: Int) {
    nextLook = now + (phase == .sending ? 100_000_000 : 5_000_000)
    let counts = recorder.counts
    let mark =
      counts.delivered + counts.sent + meter.introductions + meter.joins.count + meter.outages.count
    if mark != headway.mark { headway = (mark, now) }
    let stalledFor = (now - headway.at) / Self.second

    switch phase {
    case .joining where meter.failures > 0:
      leave(with: .failure(Failure(.unreachable, meter.firstFailure ?? "")))
    case .joining
    where participants.last?.phase == .present && participants.allSatisfy(\.knowsEveryone):
      beginSending(at: now)
    case .joining where stalledFor >= 15 && meter.joining == 0:
      leave(
        with: .failure(
          Failure(
            .unreachable, "the peers joined, but do not all see each other; are the relays linked?")
        ))
    case .draining:
      let unsent = participants.reduce(0) {
        $0 + $1.backlog.count + ($1.phase == .present && !$1.canSend ? 1 : 0)
      }
      let patience = participants.contains(where: \.isOffline) ? 30 : scenario.isReliable ? 8 : 1
      guard
        (counts.delivered >= counts.owed && unsent == 0) || stalledFor >= patience || isImpatient
      else {
        break
      }
      let stranded = participants.reduce(pacer?.skipped ?? 0) {
        $0 + ($1.phase == .present ? $1.backlog.count : 0)
      }
      leave(with: .success(recorder.report(unsent: stranded, lag: pacer?.lag ?? Histogram())))
    case .leaving where stalledFor >= 5 || !participants.contains { $0.phase == .leaving }:
      alarm.take()?.cancel()
      if let outcome { waiter.take()?.resume(with: outcome) }
      return
    default: break
    }
    if phase == .sending || phase == .draining { recorder.sample(at: now) }
    let fraction =
      phase == .joining
      ? Double(meter.joins.count) / Double(participants.count)
      : min(1, Double(now - sending.lowerBound) / Double(max(1, sending.count)))
    onProgress(
      Progress(
        phase: phase, fraction: fraction, latest: recorder.timeline.last,
        faults: counts.skipped + counts.repeated + counts.reordered + counts.damaged))
  }

  private func beginSending(at now: Int) {
    recorder.allJoined()
    meter.countsFrom = now + Int(scenario.warmUp.milliseconds) * 1_000_000
    sending = now..<meter.countsFrom + Int(scenario.duration.milliseconds) * 1_000_000
    pacer = Pacer(
      scenario, senders: participants.filter(\.isSender), from: now, to: sending.upperBound)
    (phase, meter.isSending) = (.sending, true)
    _ = send(at: now)
    nextLook = now
  }

  private func leave(with result: Result<Report, Failure>) {
    (phase, outcome, headway.at) = (.leaving, result, System.nanoseconds)
    for participant in participants { participant.leave() }
  }
}
