import EightwayWire

/// The way to the relay for unreliable messages. It is made only for a peer that has any, and
/// used only while probes are answered, so a network that blocks UDP costs nothing but the probes.
struct DatagramUplink {
  private static let probeInterval = Interval.milliseconds(400)
  /// After so long a silence the path is given up, and a new one may get through.
  private static let lifetime = Interval.seconds(6)
  /// The most that one turn may gather.
  private static let burst = 256

  var isWanted = false
  private var transport: (any Transport)?
  private var token: [UInt8] = []
  private var output = Datagrams()
  private var lastHeard = Instant.zero
  private var isHeard = false
  private(set) var deadline = Instant.never

  var isMissing: Bool { isWanted && transport == nil }

  mutating func open(_ transport: any Transport, token: [UInt8], now: Instant) {
    close()
    (self.transport, self.token, lastHeard, deadline) = (transport, token, now, now)
  }

  mutating func close() {
    transport.take()?.close()
    (output, isHeard, deadline) = (Datagrams(), false, .never)
  }

  mutating func heard(at now: Instant) {
    // The relay is told at once that it gets through.
    if !isHeard, transport != nil { deadline = now }
    (lastHeard, isHeard) = (now, transport != nil)
  }

  func takes(size: Int) -> Bool { isHeard && Datagrams.fits(size: size) }

  /// Returns false if it has to go on the connection instead.
  mutating func send(_ frame: PeerFrame, size: Int) -> Bool {
    isHeard && output.count < Self.burst && output.append(size: size, frame.encode)
  }

  mutating func write(at now: Instant, roundTrip: Interval) {
    guard let transport else { return }
    if now >= deadline {
      guard now < lastHeard + Self.lifetime + roundTrip else { return close() }
      if now >= lastHeard + Limits.datagramTimeout { isHeard = false }
      _ = output.append(size: token.count, PeerFrame.probe(token: token, hears: isHeard).encode)
      deadline = now + Self.probeInterval
    }
    output.write(to: transport)
  }
}
