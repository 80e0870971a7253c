import EightwayWire

/// A life's unreliable messages. Each goes soon, as a datagram or on the connection, or not at all.
final class UnreliableSender {
  private struct Route {
    let audience: Audience
    let tracks: Int
  }

  /// Told of each that is not sent.
  var onShed: (Topic, Audience) -> Void = { _, _ in }

  private let slot: Int
  private let uplink: Uplink
  private var queue = FreshQueue<Route>()
  /// Since the last join. A datagram gives the count, so that the relay knows whom its refs mean.
  private var tracksSent = 0
  private var datagramsFrom = Instant.zero

  init(slot: Int, uplink: Uplink) { (self.slot, self.uplink) = (slot, uplink) }

  /// `isAlone` says that no reliable message waits.
  func send(_ batch: Batch, to audience: Audience, isAlone: Bool) {
    if queue.isEmpty, isAlone, uplink.cut(batch.bytes.count) == batch.bytes.count,
      write(batch, to: audience, isAlone: true) > 0
    {
      return
    }
    let route = Route(audience: audience, tracks: tracksSent)
    // In a call from the app, `uplink.now` is that of the last turn, which may be seconds old.
    if !queue.append(batch, by: route, limit: uplink.flow.congestion, now: nil) {
      onShed(batch.topic, audience)
    }
  }

  /// Writes about a slice's worth, and returns whether it wrote any.
  func writeNext(isAlone: Bool) -> Bool {
    var written = 0
    while written < uplink.flow.slice,
      let entry = queue.first(
        at: uplink.now, roundTrip: uplink.roundTrip, isWanted: { $0.tracks == tracksSent },
        shed: { onShed($0.batch.topic, $0.route.audience) }),
      case let count = write(entry.batch, to: entry.route.audience, isAlone: isAlone), count > 0
    {
      queue.advance(by: count)
      written += count
    }
    return written > 0
  }

  func tracked() {
    (tracksSent, datagramsFrom) = (tracksSent + 1, uplink.now + Limits.datagramDelay)
  }

  /// For the end of a connection.
  func suspend() {
    queue.removeAll { onShed($0.batch.topic, $0.route.audience) }
    tracksSent = 0
  }

  /// Writes what is left of the batch, or a slice of that. Returns how many bytes there was room for.
  private func write(_ batch: Batch, to audience: Audience, isAlone: Bool) -> Int {
    let (total, offset) = (batch.bytes.count, queue.offset)
    let size = total + 3 * audience.listedCount
    if offset == 0, uplink.now >= datagramsFrom, uplink.datagrams.takes(size: size) {
      guard uplink.hasRoomForDatagram(mayRunAhead: isAlone) else { return 0 }
      let frame = PeerFrame.send(slot: slot, number: tracksSent, audience: audience, batch: batch)
      if uplink.send(datagram: frame, size: size) { return total }
    }
    guard uplink.hasRoom else { return 0 }
    let count = uplink.cut(total - offset)
    uplink.send(
      count == total
        ? .send(slot: slot, number: 0, audience: audience, batch: batch)
        : .slice(slot: slot, audience: audience, Piece(of: batch.bytes, at: offset, count: count)))
    return count
  }
}
