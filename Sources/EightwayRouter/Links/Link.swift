import EightwayWire

/// A connection to another relay. Control frames are written at once; data waits here, where
/// they can pass it.
final class Link {
  /// Why a quiet link has been asked for a sign of life.
  enum Question { case routine, suspicion }

  let connection: Connection
  /// Nil until the other end has said who it is.
  var neighbour: (runID: RelayRunID, name: DisplayName, port: UInt16)?
  /// What a leaf link's other end says of itself.
  var leafState: LinkState?
  /// The link key that was proved.
  let key: SharedKey
  var meter: LinkMeter
  /// Once a newer link to the same relay has come, this one may only look open. It is not used
  /// until it has echoed that mark.
  var owedEcho: Int?
  /// Nil once anything has come since it was asked.
  var question: Question?
  var nextQuestion = Instant.never

  private let context: Context
  private var data = Queue<Packet>()
  private var charge: Charge
  /// The serial of each state that the neighbour has been given.
  private var told: [RelayRunID: Int] = [:]

  init(on connection: Connection, key: SharedKey, context: Context) {
    self.key = key
    self.connection = connection
    self.context = context
    meter = LinkMeter(packetBytes: context.flow.slice, now: context.now)
    charge = Charge(.output, to: connection.account)
  }

  var heldBytes: Int { charge.bytes }

  func send(_ packet: Packet) {
    guard packet.isQueued else { return write(.packet(packet)) }
    guard heldBytes < min(context.flow.transit, context.memory.limit / 8) else {
      return context.drop(1, because: .packetOverflow)
    }
    data.append(packet)
    charge.set(heldBytes + Self.cost(packet))
    connection.needsFlush()
  }

  func write(_ frame: LinkFrame) {
    if case .packet(let packet) = frame { meter.bytes.sent += packet.payload.count }
    connection.send(frame)
  }

  /// Returns the transport's `deferredWork`.
  func flush() -> Int {
    serve()
    defer { serve() }
    return connection.flush()
  }

  func close() {
    data = Queue()
    charge.set(0)
  }

  /// Moves waiting data to the connection while there is room.
  private func serve() {
    while connection.waitingBytes < context.flow.linkQueue, let packet = data.first {
      // Packets are cut short for a slow path, where two in one TLS record would arrive only together.
      let isShort = (context.flow.slice / 2..<Limits.segmentBytes / 2).contains(
        packet.payload.count)
      if isShort, connection.outbox.count >= context.flow.slice { return }
      data.dequeue()
      charge.set(heldBytes - Self.cost(packet))
      write(.packet(packet))
    }
  }

  /// Gives the neighbour each state that it may lack. A relay that has been out of reach is told
  /// of again, since the neighbour may have forgotten it.
  func tell(_ routes: Routes) {
    guard let neighbour = neighbour?.runID else { return }
    guard !connection.isLeaf else {
      var state = routes.own
      (state.neighbours, state.costs) = ([], [])
      if told.updateValue(state.serial, forKey: state.runID) != state.serial {
        write(.state(state))
      }
      return
    }
    var current: [RelayRunID: Int] = [:]
    // A relay tells its own neighbours, which spares a well-linked network most of the flooding.
    let far = routes.reachable.filter {
      $0.runID != neighbour && !$0.neighbours.contains(neighbour)
    }
    for state in [routes.own] + far {
      if told[state.runID] != state.serial { write(.state(state)) }
      current[state.runID] = state.serial
    }
    told = current
  }

  private static func cost(_ packet: Packet) -> Int { 128 + packet.payload.count }
}
