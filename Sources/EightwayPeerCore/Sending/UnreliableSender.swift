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
    if queue.isEmpty, isAlone, write(batch, to: audience, isAlone: true) { return }
    let route = Route(audience: audience, tracks: tracksSent)
    if !queue.append(batch, by: route, limit: uplink.flow.congestion, now: uplink.now) {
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
      write(entry.batch, to: entry.route.audience, isAlone: isAlone)
    {
      queue.advance(by: entry.batch.bytes.count)
      written += entry.batch.bytes.count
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

  private func write(_ batch: Batch, to audience: Audience, isAlone: Bool) -> Bool {
    let size = batch.bytes.count + 3 * audience.listedCount
    if uplink.now >= datagramsFrom, uplink.datagrams.takes(size: size) {
      guard uplink.hasRoomForDatagram(mayRunAhead: isAlone) else { return false }
      let frame = PeerFrame.send(slot: slot, number: tracksSent, audience: audience, batch: batch)
      if uplink.send(datagram: frame, size: size) { return true }
    }
    guard uplink.hasRoom else { return false }
    uplink.send(.send(slot: slot, number: 0, audience: audience, batch: batch))
    return true
  }
}
