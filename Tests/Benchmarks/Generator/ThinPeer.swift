import EightwayLoadTest
import EightwayPeerCore
import EightwayPlatform
import EightwayWire

/// Eightway's protocol with as little behind it as the rivals' peers have, so that the servers
/// are compared and not the clients. It tracks, numbers, acknowledges, marks, echoes and pings when
/// the real client does, but keeps nothing to send again.
final class ThinPeer: LoadPeer {
  private let participant: Participant
  private let socket: any Socket
  private let loop: any EventLoop
  private let pool = ThinPeer.sharedPool
  private var alarm: (any Alarm)?
  private var handshake: ClientHandshake?
  private var reader = FrameReader()
  private var outbox = Outbox()
  private var batch = Batch(topic: .none)
  private var number = 0
  private var lives: [Life] = []
  /// By lane: the highest number that has come, if that is not acknowledged yet.
  private var owed: [Int: Int] = [:]
  private var slices: [Int: Reassembly] = [:]
  private let pacer = EightwayWire.Pacer(flow: FlowLimits())
  private var unacknowledgedBytes = 0
  private var ackDeadline = Instant.never
  private var lastWritten = Instant.never

  private static let credential = System.environment("KEY_FILE").map { try! Credential(file: $0) }
  nonisolated(unsafe) private static let sharedPool = BufferPool()

  init(
    _ participant: Participant, joining path: JoinPath, at address: Address,
    on platform: any Platform
  ) {
    (self.participant, loop, socket) = (participant, platform.loop, platform.loop.dial(address))
    let credentials = Credentials(
      service: path.session.service, signer: platform.makePrivateKey(), credential: Self.credential,
      cryptography: platform.cryptography)
    alarm = loop.makeAlarm(write)
    socket.handler = { [self] event in
      switch event {
      case .secured(let certificate):
        handshake = ClientHandshake(
          credentials, nonce: Array(0..<32), binding: certificate.binding, over: socket)
      case .received(let bytes) where handshake != nil:
        guard case .welcomed = handshake?.receive(bytes, over: socket) else { return }
        handshake = nil
        put(
          .attach(
            run: 1, number: 1, name: DisplayName(shortening: participant.name), info: .unknown,
            features: .client))
        put(.join(JoinRequest(slot: 1, life: 1, session: path.session.name, mesh: nil)))
        write()
      case .received(let bytes): receive(bytes)
      case .closed(let failure): participant.failed(failure.message)
      case .drained: break
      }
    }
  }

  func send(_ message: UnsafeRawBufferPointer) -> Bool {
    if batch.count > 0, batch.bytes.count + message.count > FlowLimits().batch { seal() }
    batch.append(message)
    return true
  }

  func write() {
    let now = loop.now
    if batch.count > 0 { seal() }
    if outbox.isEmpty, lastWritten != .never, now >= lastWritten + Limits.heartbeat { put(.ping) }
    if now + (outbox.isEmpty ? .seconds(0) : FlowLimits.ackRide) >= ackDeadline {
      for (lane, number) in owed { put(.ack(lane: lane, number: number)) }
      owed.removeAll(keepingCapacity: true)
      (ackDeadline, unacknowledgedBytes) = (.never, 0)
    }
    if !outbox.isEmpty {
      if let mark = pacer.mark(after: outbox.count, at: now) { put(.mark(mark)) }
      socket.write(&outbox)
      lastWritten = now
    }
    alarm?.set(to: min(ackDeadline, lastWritten + Limits.heartbeat))
  }

  func drop() { socket.close() }

  func leave() {
    socket.close()
    alarm.take()?.cancel()
    participant.left()
  }

  private func put(_ frame: PeerFrame) { frame.encode(to: &outbox) }

  private func seal() {
    for (ref, life) in exchange(&lives, with: []).enumerated() {
      put(.track(slot: 1, ref: ref, life: life, floor: 0, isFirst: true))
    }
    number += 1
    put(
      .send(
        slot: 1, number: number, audience: .everyone,
        batch: exchange(&batch, with: Batch(topic: .none))))
  }

  private func receive(_ bytes: UnsafeRawBufferPointer) {
    var input = ByteReader(bytes, pool: pool)
    let (now, before) = (System.nanoseconds, ackDeadline)
    func take(_ batch: Batch, number: Int, lane: Int) {
      batch.forEachMessage { participant.received($0, at: now) }
      owed[lane] = number
      unacknowledgedBytes += 128 + batch.bytes.count
      if ackDeadline == .never { ackDeadline = loop.now + FlowLimits.ackDelay }
      pool.give(batch.bytes)
    }
    while let frame = try? reader.next(RelayFrame.self, from: &input, limit: Limits.frameBytes) {
      switch frame {
      case .deliver(let lane, let number, let batch): take(batch, number: number, lane: lane)
      case .slice(let lane, let number, let piece):
        guard let whole = slices[lane, default: Reassembly()].add(piece),
          let batch = try? Batch(bytes: whole)
        else { break }
        take(batch, number: number, lane: lane)
      case .mark(let number): put(.echo(number))
      case .echo(let number): pacer.echoed(number, isStarved: false, at: loop.now)
      case .member(_, _, let record) where number == 0:
        lives.append(record.life)
        participant.learned(of: record.name.text)
      case .joined: participant.joined()
      default: break
      }
    }
    if unacknowledgedBytes >= FlowLimits().congestion { ackDeadline = .zero }
    if batch.count > 0 || !outbox.isEmpty || ackDeadline != before { write() }
  }
}
