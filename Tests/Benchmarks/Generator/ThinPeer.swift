import EightwayLoadTest
import EightwayPeerCore
import EightwayPlatform
import EightwayWire

/// Eightway's protocol with as little behind it as the rivals' peers have, so that the servers
/// are compared and not the clients. It tracks, numbers, acknowledges, marks, echoes and pings when
/// the real client does, but keeps nothing to send again.
final class ThinPeer: LoadPeer {
  private static let flow = FlowLimits()
  private static let probeInterval = Interval.milliseconds(400)

  private let participant: Participant
  private let socket: any Socket
  private let loop: any EventLoop
  private var alarm: (any Alarm)?
  private var handshake: ClientHandshake?
  private var partial: [UInt8] = []
  private var outbox = Outbox()
  private var batch = Batch(topic: .none)
  private let batchBytes: Int
  private let isReliable: Bool
  private var number = 0
  private var tracks = 0
  private var datagrams: (socket: any Socket, token: [UInt8], isHeard: Bool)?
  private var nextProbe = Instant.never
  private var datagram = Outbox()
  private var lives: [Life] = []
  /// By lane: the highest number that has come, if that is not acknowledged yet.
  private var owed: [(lane: Int, number: Int)] = []
  private var slices: [Int: Reassembly] = [:]
  private let pacer = EightwayWire.Pacer(flow: ThinPeer.flow)
  private var unacknowledgedBytes = 0
  private var ackDeadline = Instant.never
  private var lastWritten = Instant.never

  private static let credential = System.environment("KEY_FILE").map { try! Credential(file: $0) }

  /// `binding` is nil where the certificate gives it. Unreliable messages go in datagrams.
  init(
    _ participant: Participant, joining path: JoinPath, over socket: any Socket, binding: [UInt8]?,
    isReliable: Bool, isBatching: Bool, on platform: any Platform
  ) {
    (self.participant, loop, self.socket) = (participant, platform.loop, socket)
    (self.isReliable, batchBytes) = (isReliable, isBatching ? Self.flow.batch : 0)
    let credentials = Credentials(
      service: path.session.service, signer: platform.makePrivateKey(), credential: Self.credential,
      cryptography: platform.cryptography)
    alarm = loop.makeAlarm(write)
    socket.handler = { [self] event in
      switch event {
      case .secured(let certificate):
        handshake = ClientHandshake(
          credentials, nonce: Array(0..<32), binding: binding ?? certificate.binding, over: socket)
      case .received(let bytes) where handshake != nil:
        guard case .welcomed = handshake?.receive(bytes, over: socket) else { return }
        handshake = nil
        put(
          .attach(
            run: 1, number: 1, name: DisplayName(shortening: participant.name), info: .unknown,
            features: .client))
        put(.join(JoinRequest(slot: 1, life: 1, session: path.session.name, mesh: nil)))
        write()
      case .received(let bytes): receive(bytes, after: &partial)
      case .closed(let failure): participant.failed(failure.message)
      case .drained: break
      }
    }
  }

  func send(_ message: UnsafeRawBufferPointer) -> Bool {
    if batch.count > 0, batch.bytes.count + message.count > batchBytes { seal() }
    batch.append(message)
    return true
  }

  func write() {
    let now = loop.now
    if batch.count > 0 { seal() }
    if now >= nextProbe, let (_, token, isHeard) = datagrams {
      PeerFrame.probe(token: token, hears: isHeard).encode(to: &datagram)
      nextProbe = now + Self.probeInterval
    }
    if !datagram.isEmpty {
      pacer.count(datagram.count, at: now)
      datagrams?.socket.write(&datagram)
    }
    if outbox.isEmpty, lastWritten != .never, now >= lastWritten + Limits.heartbeat { put(.ping) }
    if now + (outbox.isEmpty ? .seconds(0) : FlowLimits.ackRide) >= ackDeadline {
      for (lane, number) in owed { put(.ack(lane: lane, number: number)) }
      owed.removeAll(keepingCapacity: true)
      (ackDeadline, unacknowledgedBytes) = (.never, 0)
    }
    if !outbox.isEmpty || lastWritten != .never && pacer.isMarkDue {
      if let mark = pacer.mark(after: outbox.count, at: now) { put(.mark(mark)) }
      socket.write(&outbox)
      lastWritten = now
    }
    alarm?.set(to: min(min(ackDeadline, nextProbe), lastWritten + Limits.heartbeat))
  }

  func drop() { socket.close() }

  func leave() {
    socket.close()
    datagrams?.socket.close()
    alarm.take()?.cancel()
    participant.left()
  }

  private func put(_ frame: PeerFrame) { frame.encode(to: &outbox) }

  private func seal() {
    while let life = lives.popLast() { track(life) }
    defer { batch.removeAll() }
    guard isReliable else {
      return PeerFrame.send(slot: 1, number: tracks, audience: .everyone, batch: batch)
        .encode(to: &datagram)
    }
    number += 1
    put(.send(slot: 1, number: number, audience: .everyone, batch: batch))
  }

  private func track(_ life: Life) {
    put(.track(slot: 1, ref: tracks, life: life, floor: 0, isFirst: true))
    tracks += 1
  }

  /// It counts as joined once the relay has answered a probe.
  private func openDatagrams() {
    guard let path = socket.openDatagrams() else { return participant.failed("no datagrams") }
    var random = SystemRandomNumberGenerator()
    let token = random.bytes(Hello.nonceBytes)
    put(.datagrams(token: token))
    datagrams = (path, token, false)
    path.handler = { [self] event in
      if case .closed(let failure) = event { return participant.failed(failure.message) }
      if case .received(let bytes) = event {
        var none: [UInt8] = []
        guard datagrams?.isHeard == false else { return receive(bytes, after: &none) }
        datagrams?.isHeard = true
        participant.joined()
      }
      nextProbe = .zero
      write()
    }
  }

  private func receive(_ bytes: UnsafeRawBufferPointer, after partial: inout [UInt8]) {
    let (now, before) = (System.nanoseconds, ackDeadline)
    partial.parse(bytes) { bytes in
      var done = 0
      while done + 4 <= bytes.count {
        let length = bytes.loadUnaligned(fromByteOffset: done, as: UInt32.self).bigEndian
        guard case let end = done + 4 + Int(length), end <= bytes.count else { break }
        handle(UnsafeRawBufferPointer(rebasing: bytes[done..<end]), at: now)
        done = end
      }
      return done
    }
    if unacknowledgedBytes >= Self.flow.congestion { ackDeadline = .zero }
    if batch.count > 0 || !outbox.isEmpty || ackDeadline != before { write() }
  }

  /// A delivery is read where it lies, as the rivals' are.
  private func handle(_ frame: UnsafeRawBufferPointer, at now: Int) {
    guard frame[4] != 0x61 else {
      var offset = 5
      let (lane, number, _) = (
        frame.integer(at: &offset), frame.integer(at: &offset), frame.integer(at: &offset)
      )
      return take(.init(rebasing: frame[offset...]), number: number, lane: lane, at: now)
    }
    var (input, reader) = (ByteReader(frame), FrameReader())
    switch try? reader.next(RelayFrame.self, from: &input, limit: Limits.frameBytes) {
    case .slice(let lane, let number, let piece):
      slices[lane, default: Reassembly()].add(piece)?.withUnsafeBytes {
        take($0, number: number, lane: lane, at: now)
      }
    case .mark(let number): put(.echo(number))
    case .echo(let number): pacer.echoed(number, isStarved: false, at: loop.now)
    case .member(_, _, let record) where number == 0:
      // A datagram must not overtake the `track` that it counts on.
      if isReliable { lives.append(record.life) } else { track(record.life) }
      participant.learned(of: record.name.text)
    case .joined: if isReliable { participant.joined() } else { openDatagrams() }
    default: break
    }
  }

  private func take(_ batch: UnsafeRawBufferPointer, number: Int, lane: Int, at now: Int) {
    var offset = self.batch.start
    while offset < batch.count {
      let size = batch.integer(at: &offset)
      participant.received(.init(rebasing: batch[offset..<offset + size]), at: now)
      offset += size
    }
    guard number > 0 else { return }
    if let place = owed.firstIndex(where: { $0.lane == lane }) {
      owed[place].number = number
    } else {
      owed.append((lane, number))
    }
    unacknowledgedBytes += 128 + batch.count
    if ackDeadline == .never { ackDeadline = loop.now + FlowLimits.ackDelay }
  }
}

extension UnsafeRawBufferPointer {
  fileprivate func integer(at offset: inout Int) -> Int {
    var (value, shift) = (0, 0)
    repeat {
      value |= Int(self[offset] & 127) << shift
      (offset, shift) = (offset + 1, shift + 7)
    } while self[offset - 1] > 127
    return value
  }
}
