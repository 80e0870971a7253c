import EightwayPlatform
import EightwayWire

/// One connection to the system under test, which tells its `Participant` what happens.
package protocol LoadPeer: AnyObject {
  /// Returns false if the message has to wait, and then calls `accepted` when it has gone.
  func send(_ message: UnsafeRawBufferPointer) -> Bool
  /// Writes what has been sent.
  func write()
  /// Loses the connection, as a phone does, and comes back.
  func drop()
  /// Waits until what it sent has arrived, then calls `stopReading` and `left`.
  func leave()
}

/// One session of the test.
final class TestSession {
  var ledger: Ledger
  /// How often the peer in each place has been replaced.
  var generations: [Int]

  init(size: Int, senders: Int) {
    ledger = Ledger(size: size, senders: min(size, senders))
    generations = Array(repeating: 0, count: size)
  }
}

/// One place in a session, through all the peers that hold it.
package final class Participant {
  enum Phase { case absent, joining, present, leaving, gone }

  /// Among all participants, among the sessions, and within its session.
  package let number: Int
  package let session: Int
  package let place: Int
  private(set) var phase = Phase.absent
  /// Sends that have fallen due and are not made yet.
  private(set) var backlog = Queue<Int>()
  var onLeft: () -> Void = {}

  private let testSession: TestSession
  private let meter: Meter
  private let isEchoing: Bool
  private var peer: (any LoadPeer)?
  private var known = 0
  private var isBlocked = false
  private var joiningSince = 0
  private var offlineSince: Int?

  init(
    number: Int, session: Int, place: Int, in testSession: TestSession, meter: Meter,
    isEchoing: Bool
  ) {
    (self.number, self.session, self.place) = (number, session, place)
    (self.testSession, self.meter, self.isEchoing) = (testSession, meter, isEchoing)
  }

  package var isSender: Bool { place < testSession.ledger.senders }
  package var name: String { "bench \(place) \(testSession.generations[place])" }
  var knowsEveryone: Bool { phase == .present && known >= testSession.ledger.size - 1 }
  var isOffline: Bool { offlineSince != nil }
  var lead: Int { testSession.ledger.lead(of: place) }
  var canSend: Bool { phase == .present && !isBlocked }

  // MARK: From the run

  func start(_ connect: (Participant) -> any LoadPeer) {
    if phase != .absent { testSession.generations[place] += 1 }
    testSession.ledger.replace(place)
    (phase, known, isBlocked, joiningSince) = (.joining, 0, false, System.nanoseconds)
    meter.joining += 1
    peer = connect(self)
  }

  /// A send that cannot be made now keeps its time, so that the wait counts as latency.
  func send(_ count: Int = 1, due: Int) {
    for _ in 0..<count { if canSend, backlog.isEmpty { send(due) } else { backlog.append(due) } }
    peer?.write()
  }

  func drop() {
    disconnected()
    peer?.drop()
  }

  func leave() {
    guard phase == .present || phase == .joining else { return }
    phase = .leaving
    peer?.leave()
  }

  // MARK: From its peer

  package func joined() {
    guard phase == .joining else { return }
    phase = .present
    meter.joining -= 1
    meter.joins.record(System.nanoseconds - joiningSince)
    catchUp()
  }

  package func learned(of name: String) {
    let numbers = name.utf8.split(separator: 32).compactMap { Int(Substring($0)) }
    guard numbers.count == 2, testSession.generations.indices.contains(numbers[0]),
      testSession.generations[numbers[0]] == numbers[1]
    else { return }
    known += 1
    meter.introductions += 1
    testSession.ledger.open(from: place, to: numbers[0])
  }

  /// For a system with no roster.
  package func learnedOfEveryone() {
    known = testSession.ledger.size
    for other in 0..<known { testSession.ledger.open(from: place, to: other) }
  }

  package func received(_ message: UnsafeRawBufferPointer, at now: Int) {
    let testMessage = meter.codec.read(message)
    guard testSession.ledger.recordArrival(of: testMessage, at: place), let testMessage else {
      return
    }
    guard isEchoing else { return meter.arrived(due: testMessage.due, at: now) }
    if place == 0 { meter.arrived(due: testMessage.due, at: now) }
    if place == 1 { send(testMessage.due) } else if meter.isSending { send(System.nanoseconds) }
  }

  /// Between two pieces of its work, when any peer may be made to send.
  func pause() { meter.onPause?() }

  package func accepted() {
    isBlocked = false
    testSession.ledger.recordSend(by: place)
    catchUp()
  }

  package func disconnected() { offlineSince = offlineSince ?? System.nanoseconds }

  package func reconnected() {
    if let since = offlineSince.take() { meter.outages.record(System.nanoseconds - since) }
  }

  package func stopReading() { testSession.ledger.close(place) }

  package func left() {
    (phase, peer, offlineSince) = (.gone, nil, nil)
    onLeft()
  }

  package func failed(_ cause: String) {
    if phase == .joining { meter.joining -= 1 }
    stopReading()
    meter.fail("peer \(number + 1): \(cause)")
    (phase, peer, offlineSince) = (.gone, nil, nil)
  }

  private func catchUp() {
    while canSend, let due = backlog.dequeue() { send(due) }
  }

  private func send(_ due: Int) {
    let testMessage = TestMessage(sender: place, number: testSession.ledger.sent[place], due: due)
    meter.activity += 1
    isBlocked = peer?.send(meter.codec.write(testMessage)) == false
    if !isBlocked { testSession.ledger.recordSend(by: place) }
  }
}
