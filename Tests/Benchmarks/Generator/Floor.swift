import EightwayLinux
import EightwayLoadTest
import EightwayPlatform
import EightwayWire

/// The least that a relay could do on Eightway's loop and sockets: it copies each message to the
/// others of its session, with no acknowledgements, checks, limits or fairness.
///
/// A packet is `length:u32` and that many bytes. A peer's first has its session's number, and is
/// answered with an empty one. Each write waits for `hold`, so that it carries more.
final class Floor {
  private final class Peer {
    let socket: any Socket
    var session: Session?
    var partial: [UInt8] = []
    var outbox = Outbox()

    init(_ socket: any Socket) { self.socket = socket }
  }

  private final class Session { var peers: [Peer] = [] }

  /// So much is written at once, from one copy.
  private static let bulk = 4096

  private let loop: any EventLoop
  private let hold: Interval
  private var alarm: (any Alarm)?
  private var sessions: [Int: Session] = [:]
  private var unwritten = Queue<(peer: Peer, due: Instant)>()

  /// On the loop. It takes TLS and DTLS at `address`, and WebSockets at `web`.
  init(at address: Address, web: Address, hold: Interval, on platform: LinuxPlatform) throws {
    (loop, self.hold) = (platform.loop, hold)
    alarm = loop.makeAlarm(write)
    let certificate = try platform.certificate(for: platform.makePrivateKey())
    _ = try loop.listenForDatagrams(on: address, presenting: { certificate }, accept: serve)
    _ = try loop.listen(
      on: web, presenting: { certificate },
      accept: { [self] in serve(WebSocket(over: $0, dialling: nil)) })
    _ = try loop.listen(on: address, presenting: { certificate }, accept: serve)
  }

  private func serve(_ socket: any Socket) {
    let peer = Peer(socket)
    socket.handler = { [self] event in
      guard case .received(let bytes) = event else { return }
      peer.partial.parse(bytes) { forward($0, from: peer) }
    }
  }

  private func forward(_ bytes: UnsafeRawBufferPointer, from sender: Peer) -> Int {
    let count = FloorDialect.forEachPacket(in: bytes) { _ in }
    guard count > 0 else { return 0 }
    let due = loop.now + hold
    guard let session = sender.session else {
      let number = bytes.loadUnaligned(fromByteOffset: 4, as: Int.self)
      sender.session = sessions[number] ?? Session()
      sender.session?.peers.append(sender)
      sessions[number] = sender.session
      withUnsafeBytes(of: UInt32(0)) { add($0, for: sender, by: due) }
      return count
    }
    let packets = UnsafeRawBufferPointer(rebasing: bytes[..<count])
    var bulk = Outbox()
    if count >= Self.bulk { bulk.append(packets) }
    for peer in session.peers where peer !== sender {
      guard count >= Self.bulk, peer.outbox.isEmpty else {
        add(packets, for: peer, by: due)
        continue
      }
      var reference = bulk
      peer.socket.write(&reference)
    }
    return count
  }

  private func add(_ packets: UnsafeRawBufferPointer, for peer: Peer, by due: Instant) {
    guard hold > .zero else {
      peer.outbox.append(packets)
      return peer.socket.write(&peer.outbox)
    }
    if unwritten.isEmpty { alarm?.set(to: due) }
    // A write may be a datagram, which has to fit.
    if peer.outbox.count + packets.count > Limits.datagramBytes {
      peer.socket.write(&peer.outbox)
    }
    if peer.outbox.isEmpty { unwritten.append((peer, due)) }
    peer.outbox.append(packets)
  }

  private func write() {
    let now = loop.now
    while let (peer, due) = unwritten.first {
      guard due <= now else { return alarm?.set(to: due) ?? () }
      unwritten.dequeue()
      if !peer.outbox.isEmpty { peer.socket.write(&peer.outbox) }
    }
  }
}

struct FloorDialect: Dialect {
  let participant: Participant
  let greeting: [UInt8]
  let header: [UInt8]
  let trailer: [UInt8] = []

  init(_ participant: Participant, size: Int) {
    self.participant = participant
    greeting =
      withUnsafeBytes(of: UInt32(8), Array.init)
      + withUnsafeBytes(of: participant.session, Array.init)
    header = withUnsafeBytes(of: UInt32(size), Array.init)
  }

  func parse(_ bytes: UnsafeRawBufferPointer, at now: Int, answering outbox: inout [UInt8]) -> Int {
    Self.forEachPacket(in: bytes) { packet in
      guard packet.isEmpty else { return participant.received(packet, at: now) }
      participant.learnedOfEveryone()
      participant.joined()
    }
  }

  /// Returns how many bytes the whole ones took.
  static func forEachPacket(
    in bytes: UnsafeRawBufferPointer, _ body: (UnsafeRawBufferPointer) -> Void
  ) -> Int {
    var done = 0
    while done + 4 <= bytes.count {
      let end = done + 4 + Int(bytes.loadUnaligned(fromByteOffset: done, as: UInt32.self))
      guard end <= bytes.count else { break }
      body(UnsafeRawBufferPointer(rebasing: bytes[done + 4..<end]))
      done = end
    }
    return done
  }
}
