import EightwayWire

/// A member's place on its connection. When the connection is congested, the senders that have
/// something for it take turns here, a batch each, so that none starves.
final class Slot {
  let number: Int
  let member: Member
  let connection: Connection
  var isPaused: Bool {
    didSet { connection.needsFlush() }
  }
  private(set) var lanes: [Int: Track] = [:]
  private var waiting = Queue<Track>()

  init(_ number: Int, of member: Member, on connection: Connection, isPaused: Bool) {
    self.number = number
    self.member = member
    self.connection = connection
    self.isPaused = isPaused
    member.slot = self
    connection.slots.append(self)
  }

  /// Whether a batch may be written now without jumping the queue.
  var isReady: Bool { !isPaused && waiting.isEmpty && connection.hasRoom }

  /// Sends the frame that `frame` makes from this slot's number.
  func send(_ frame: (Int) -> RelayFrame) { connection.send(frame(number)) }

  func add(_ track: Track) -> Int {
    let lane = connection.newLane()
    lanes[lane] = track
    return lane
  }

  func remove(lane: Int, isWaiting: Bool) {
    guard let track = lanes.removeValue(forKey: lane), isWaiting else { return }
    waiting.removeAll { $0 === track }
  }

  func wait(_ track: Track) { waiting.append(track) }

  /// Gives the next sender its turn, and returns whether there was one and room for it.
  func serveNext() -> Bool {
    guard !waiting.isEmpty, !isPaused, connection.hasRoom else { return false }
    waiting.dequeue()?.takeTurn()
    return true
  }

  func close() {
    waiting = Queue()
    for track in lanes.values { track.unbind() }
    member.slot = nil
    connection.slots.removeAll { $0 === self }
  }
}
