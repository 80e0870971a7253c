import EightwayPeerCore
import EightwayRouter
import EightwayTestKit
import EightwayWire

/// The libFuzzer target. The first byte picks what gets the rest. Run it with `make fuzz`.
@_cdecl("LLVMFuzzerTestOneInput")
public func fuzz(_ start: UnsafePointer<UInt8>, _ count: Int) -> Int32 {
  var input = ArraySlice(UnsafeBufferPointer(start: start, count: count))
  switch (input.popFirst() ?? 0) % 14 {
  case 0: fuzzDecoder(PeerFrame.self, input)
  case 1: fuzzDecoder(RelayFrame.self, input)
  case 2: fuzzClient(input)
  case 3: fuzzDecoder(ChannelFrame.self, input)
  case 4: fuzzLink(input)
  case 5: fuzzSignals(input)
  case 8: fuzzDecoder(HistoryFrame.self, input)
  case 9: fuzzStore(input)
  case 10: fuzzReaders(input)
  case 11: fuzzCopying(input)
  case 12: fuzzPassText(input)
  case 13: fuzzPassHolder(input)
  default: fuzzRouter(input)
  }
  return 0
}

/// However the stream is cut, it gives the same frames, and they encode to what they decode from.
private func fuzzDecoder<Kind: Frame & Equatable>(_ kind: Kind.Type, _ input: ArraySlice<UInt8>) {
  var (whole, cut, again) = (FrameReader(), FrameReader(), FrameReader())
  let frames = try? whole.all(kind, in: Array(input))
  let pieces = try? input.flatMap { try cut.all(kind, in: [$0]) }
  precondition(frames == pieces)
  guard let frames else { return }
  precondition((try? again.all(kind, in: frames.flatMap(\.encoded)))?.count == frames.count)
}

/// Whatever two hostile clients say, two honest ones in the same session can still talk.
private func fuzzRouter(_ script: ArraySlice<UInt8>) {
  var (script, policy, flow) = (script, Policy(), FlowLimits())
  policy.bridges = [
    try! Bridge(from: .init("chat/a*"), to: .init("chat/lobby"), reach: .topics([Topic("")]))
  ]
  (flow.window, flow.congestion, flow.batch, flow.slice) = (2000, 200, 400, 60)
  let world = World(policy: policy, flow: flow)
  // On a slow relay most frames wait for their turn.
  world.stepTime = script.count % 2 * 2_000_000
  let (sender, reader) = (world.seat("sender"), world.seat("reader"))
  var hostile = [RawPeer.attached(to: world), RawPeer.attached(to: world)]
  for peer in hostile { peer.join() }
  let lives = [sender.life, reader.life] + hostile.map { Life(peer: $0.signer.id, number: 1) }

  for step in 2..<66 {
    guard let action = script.popFirst().map(Int.init) else { break }
    let (index, small) = (action & 1, action >> 5)
    let peer = hostile[index]
    switch (action >> 1) & 15 {
    case 0: peer.send(bytes: Array(script.piece()))
    case 1: world.run(for: .seconds(small * 5 + 1))
    case 2:
      peer.send(
        .track(
          slot: 1, ref: small & 3, life: lives[small & 3], floor: Int(script.popFirst() ?? 0),
          isFirst: small > 3))
    case 3:
      peer.send(
        .send(slot: 1, number: small, audience: .everyone, batch: Batch([Array(script.piece())])))
    case 4: sender.send("", padding: small * 100)
    case 5: peer.wire.down.isStalled.toggle()
    case 6:
      hostile[index] = RawPeer.attached(
        to: world, signer: peer.signer, run: UInt64(small & 1), number: step,
        features: small > 3 ? Features(rawValue: small << 2 | small) : nil)
    case 7: hostile[index] = RawPeer(in: world, signer: peer.signer)
    case 8:
      let generation = Array(script.piece())
      peer.join(small > 3 ? "a" : "lobby", life: UInt64(small & 3)) {
        $0.fields[RecordFields.firstPeerTag] = generation
      }
    case 10:
      peer.join(life: UInt64(small & 3)) {
        ($0.slot, $0.session, $0.known) = (2 + small & 1, small > 5 ? .browsing : .unnamed, lives)
      }
    case 11:
      peer.send(
        .merge(slot: 2, lives: hostile.map { Life(peer: $0.signer.id, number: UInt64(small & 3)) }))
    case 12:
      let token = [UInt8](repeating: 1, count: 32)
      peer.send(.datagrams(token: token))
      (PeerFrame.probe(token: token, hears: true).encoded + script.frame()).withUnsafeBytes {
        _ = world.router?.receive(
          datagram: $0, over: Pipe(kernelBuffer: 0), on: nil, now: world.now)
      }
    case 13: peer.send(small > 5 ? .mark(small) : .echo(Int(script.popFirst() ?? 0) << small))
    case 14 where small < 4: peer.send(.reuse(slot: 1, number: small))
    case 14:
      let whole = Batch([Array(script.piece())]).bytes
      peer.send(
        .slice(
          slot: 1, audience: .everyone,
          Piece(of: whole, at: small & 1, count: small > 5 ? whole.count : 1)))
    case 9:
      world.advertise(
        ["_id=\(peer.signer.id)", "_s=chat"].map { Array($0.utf8) }
          + script.piece().split(separator: 0).map(Array.init))
    default: peer.send(bytes: script.frame())
    }
  }
  hostile = []
  world.run(for: .seconds(45))
  sender.send("still here")
  world.settle()
  precondition(
    reader.texts.last == "still here" && sender.peer.dials == 1 && reader.peer.dials == 1)
}

/// A hostile relay can end a client's connection, but not its process.
private func fuzzClient(_ script: ArraySlice<UInt8>) {
  var script = script
  let world = World()
  let (seat, other) = (world.seat("seat"), world.seat("other"))
  for _ in 0..<64 where !script.isEmpty {
    other.send("in")
    seat.send("out")
    seat.flush()
    seat.peer.wire?.down.write(script.frame())
    world.run(for: .milliseconds(400))
  }
}

/// A hostile peer can spoil its own streams and messages, but not the client that it talks to.
private func fuzzSignals(_ script: ArraySlice<UInt8>) {
  var script = script
  let world = World()
  let (seat, hostile) = (world.seat("seat"), RawPeer.attached(to: world))
  hostile.join()
  hostile.send(.track(slot: 1, ref: 0, life: seat.life, floor: 0, isFirst: true))
  seat.isReading = false
  (try? seat.transfer(100, to: hostile.signer.id))?.isPaused = script.popFirst() == 0
  for number in 1...64 where !script.isEmpty {
    var batch = Batch(topic: .none, kind: script.count % 4 == 0 ? .pieces : .signals)
    script.piece().withUnsafeBytes { batch.append($0) }
    hostile.send(.send(slot: 1, number: number, audience: .everyone, batch: batch))
  }
  _ = CertificateProof(Array(script))
  precondition(seat.isSeated && seat.peer.dials == 1)
}

/// A linked relay is trusted, so it can do harm, but it cannot bring this one down.
private func fuzzLink(_ script: ArraySlice<UInt8>) {
  var (script, policy, random) = (script, Policy(), Seeded(1))
  policy.linkKeys = [SharedKey(using: &random)]
  let world = World(policy: policy)
  let (seat, other) = (world.seat("seat"), RawRelay(in: world, isReleased: script.last ?? 0 > 191))
  let (link, name) = (other.link, try! DisplayName("x"))
  func send(_ frame: ChannelFrame) { other.send(frame) }

  for _ in 0..<64 {
    guard let action = script.popFirst().map(Int.init) else { break }
    let small = action >> 4
    let life =
      small == 0
      ? seat.life
      : Life(
        peer: small == 1 ? seat.id : NodeID(high: 1, low: UInt64(small & 7)),
        number: UInt64(small >> 3))
    let number = Int(script.first ?? 0)
    var record = MemberRecord(
      life: life, name: name, session: seat.session, mesh: seat.mesh!, isAway: number & 8 > 0,
      info: .unknown)
    record.features = Features(rawValue: number)
    if number & 4 > 0 { record.fields.generation = Generation(lineage: 1, number: number >> 5) }
    switch action & 15 {
    case 0: link.send(bytes: script.frame())
    case 1: world.run(for: .milliseconds(small * 250))
    case 2, 3:
      send(
        .claim(
          Claim(record: record, attachment: number & 3, stamp: number >> 6, birth: number >> 4)))
    case 4: send(.gone(life, [.left, .moved, .timeout, .replaced][number & 3]))
    case 5: send(.open(feed: 1, sender: life, attachment: number & 3))
    case 6:
      send(
        .track(feed: 1, ref: number & 1, life: life, floor: number >> 4, isFirst: true, acked: 0))
    case 7: send(.send(feed: 1, number: small, audience: .everyone, batch: Batch([[1]])))
    case 8: send(.progress(feed: 1, life: life, acked: number, isStuck: number > 200))
    case 9: seat.send("")
    case 10:
      let whole = number > 127 ? Batch([[1, 2, 3]]).bytes : Array(script.piece()) + [0]
      let piece = Piece(of: whole, at: number % whole.count, count: 1 + number >> 3 & 7)
      send(.slice(feed: 1, number: small, audience: .everyone, piece))
    case 11: link.send(bytes: LinkFrame.echo(small).encoded)
    case 12 where small > 11: send(.reopen(feed: small - 11))
    case 13 where small == 15:
      // So little that mirrors are given up.
      _ = world.relays[0].reload { $0.limits.memory = 200 + 16 * number }
    default: other.send(script.frame(), isData: small & 1 == 1)
    }
  }
  world.run(for: .seconds(40))
}

extension ArraySlice<UInt8> {
  /// Takes a length byte and that many bytes.
  mutating func piece() -> Self {
    let piece = dropFirst().prefix(Int(first ?? 0))
    self = dropFirst(1 + piece.count)
    return piece
  }

  mutating func frame() -> [UInt8] {
    let body = piece()
    return [0, 0, 0, UInt8(body.count)] + body
  }
}
