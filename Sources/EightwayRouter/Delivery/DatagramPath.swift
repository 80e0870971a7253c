import EightwayWire

/// The way to a peer for unreliable messages, beside its connection.
final class DatagramPath {
  let token: [UInt8]
  var output = Datagrams()
  private var transport: (any Transport)?
  private var usableUntil = Instant.zero

  init(token: [UInt8]) { self.token = token }

  func isUsable(at now: Instant) -> Bool { now < usableUntil }

  /// It is used only while the peer says that the answers arrive.
  func probed(over path: any Transport, hears: Bool, now: Instant) {
    if transport !== path { exchange(&transport, with: path)?.close() }
    usableUntil = hears ? now + Limits.datagramTimeout : .zero
    _ = output.append(size: 0, RelayFrame.ping.encode)
  }

  func flush() { if let transport { output.write(to: transport) } }
  func close() { transport.take()?.close() }
}
