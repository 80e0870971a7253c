import EightwayClient
import EightwayPeerCore
import EightwayPlatform
import EightwayWire

/// A real client, with its dialling and reconnecting, driven from the loop and not from tasks.
package final class EightwayPeer: LoadPeer, CoreOwner {
  private static let joinTimeout = Interval.seconds(15)

  private let participant: Participant
  private let core: PeerCore
  private let session: SessionCore
  private let isReliable: Bool
  private let deadline: Instant
  private var driver: Driver?
  private var waitingSend: Ticket?
  private var lastFlush: Ticket?
  private var isLeaving = false
  private var isAboutToWrite = false

  package init(
    for participant: Participant, joining path: JoinPath, by settings: ConnectionSettings,
    isReliable: Bool,
    on platform: any Platform
  ) {
    (self.participant, self.isReliable) = (participant, isReliable)
    let name = DisplayName(shortening: participant.name)
    core = PeerCore(name: name, run: .random(in: 0 ... .max))
    session = core.join(path, life: .random(in: 0 ... .max)).session
    deadline = platform.loop.now + Self.joinTimeout
    driver = Driver(
      for: self, core: core, settings: settings, name: name, signer: platform.makePrivateKey(),
      on: platform.loop)
    driver?.start()
  }

  package func send(_ message: UnsafeRawBufferPointer) -> Bool {
    waitingSend = try? core.send(
      message, topic: .none, to: .session, isReliable: isReliable, in: session)
    return waitingSend == nil
  }

  package func write() { if !isAboutToWrite { driver?.endTurn() } }
  package func drop() { driver?.drop() }

  package func leave() {
    isLeaving = true
    if waitingSend == nil { beginLeaving() }
    driver?.wake()
  }

  package func withCore(_ body: () -> Void) {
    body()
    read()
    if core.wantsTurn { driver?.wake() }
    participant.pause()
  }

  package func takeTurn(of driver: Driver, at now: Instant, _ turn: () -> Void) -> Instant? {
    isAboutToWrite = true
    participant.pause()
    isAboutToWrite = false
    if session.mesh == nil, now >= deadline {
      core.abandon(session, driver.diagnosis(after: Self.joinTimeout))
    }
    turn()
    for completion in core.takeCompletions() { completed(completion) }
    read()
    if core.wantsTurn { driver.wake() }
    guard let ending = session.ending else { return session.mesh == nil ? deadline : .never }
    self.driver = nil
    if isLeaving {
      participant.left()
    } else {
      participant.failed("\(ending.message) (\(ending.reason))")
    }
    return nil
  }

  private func beginLeaving() {
    lastFlush = core.isOnline && session.mesh != nil ? try? core.flush(session) : nil
    if lastFlush == nil { leaveSession() }
  }

  private func leaveSession() {
    participant.stopReading()
    _ = core.leave(session)
  }

  private func completed(_ completion: Completion) {
    if completion.ticket == lastFlush { leaveSession() }
    guard completion.ticket == waitingSend else { return }
    waitingSend = nil
    if completion.failure == nil { participant.accepted() }
    if isLeaving { beginLeaving() }
  }

  private func read() {
    guard session.hasEvents else { return }
    let now = System.nanoseconds
    var isSeated = false
    // Being seated sets off sends, which go to the whole roster, so all of that must be read first.
    defer { if isSeated { participant.joined() } }
    while let arrival = core.nextArrival(in: session) {
      switch arrival {
      case .batch(let batch, _): batch.forEachMessage { participant.received($0, at: now) }
      case .event(.joined(let snapshot)): participant.learned(of: snapshot.record.name.text)
      case .event(.seated): isSeated = true
      case .event(.disconnected): participant.disconnected()
      case .event(.reconnected): participant.reconnected()
      case .event, .nothing: break
      }
    }
  }
}
