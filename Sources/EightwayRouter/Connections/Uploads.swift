import EightwayWire

/// Sets memory aside for each frame that has begun to arrive, so that it can finish. A connection
/// for whose frame there is no room is not read until there is.
final class Uploads {
  /// A frame that has come no further than this in a whole timeout has stalled.
  private static let headway = 4 << 10

  private let context: Context
  /// Oldest first.
  private var waiting = BoundedMap<Connection, Void>(capacity: .max)
  private(set) var mayAdmitMore = false

  init(context: Context) { self.context = context }

  /// For a connection whose input has been handled as far as it can be.
  func update(_ connection: Connection) {
    let size = connection.input.reader.pendingSize
    // A frame of an unknown type ends with no word of it.
    if connection.input.reader.takeIsNewFrame() || size == 0 { finish(connection) }
    guard size > Limits.handshakeFrameBytes, connection.peer != nil else { return }
    if connection.input.reserved > 0 {
      let gathered = connection.input.reader.gatheredSize
      guard gathered >= connection.input.headway.bytes + Self.headway else { return }
      connection.input.headway = (gathered, context.now)
    } else if connection.input.wait == nil, !reserve(for: connection) {
      connection.wait(for: .memory)
      waiting.insert((), for: connection)
    }
  }

  /// Its frame is whole, and is about to be counted as something else.
  func finish(_ connection: Connection) {
    if connection.input.reserved > 0, waiting.count > 0 { mayAdmitMore = true }
    connection.input.reserved = 0
    connection.input.count()
  }

  func remove(_ connection: Connection) {
    if waiting.count > 0 { waiting.remove(connection) }
    finish(connection)
  }

  /// Returns those that have been given their memory now.
  func admitWaiting() -> [Connection] {
    mayAdmitMore = false
    let admitted = waiting.all.map(\.key).filter(reserve)
    for connection in admitted { waiting.remove(connection) }
    return admitted
  }

  /// Whether it keeps memory from others, for a frame that is not coming.
  func isStalled(_ connection: Connection) -> Bool {
    waiting.count > 0 && connection.input.reserved > 0
      && context.now >= connection.input.headway.time + connection.timeout
  }

  private func reserve(for connection: Connection) -> Bool {
    let size = connection.input.reader.pendingSize
    guard connection.account.hasRoom(forFrameOf: size, flow: context.flow) else { return false }
    connection.input.reserved = size
    connection.input.headway = (connection.input.reader.gatheredSize, context.now)
    connection.input.reader.makeRoom(from: context.pool)
    connection.input.count()
    return true
  }
}
