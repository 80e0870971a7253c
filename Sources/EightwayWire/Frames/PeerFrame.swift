/// What a peer sends to its relay. Each case gives its type byte; the fields follow in the order
/// written, encoded as `docs/protocol.md` describes.
///
/// A *slot* is the peer's number for one of its sessions, a *ref* its number for a peer that it
/// sends to, and a *lane* the relay's number for a peer that it hears from.
package enum PeerFrame: Frame, Hashable {
  /// 0x01
  indirect case hello(Hello)
  /// 0x02. `keyProof` is empty for an open service.
  case proof(signature: [UInt8], keyProof: [UInt8])
  /// 0x03. `run` is random for each run of a client; `number` rises with each connection.
  /// A client of 0.1 leaves `features` out.
  case attach(
    run: UInt64, number: Int, name: DisplayName, info: VersionedInfo, features: Features? = nil)
  /// 0x04
  case info(VersionedInfo)
  /// 0x05
  case ping
  /// 0x06. A random token that will name this connection in `probe`.
  case datagrams(token: [UInt8])
  /// 0x07. Only in a datagram. `hears` says whether the relay's answers arrive.
  case probe(token: [UInt8], hears: Bool)
  /// 0x08. The relay is to echo the number as soon as it reads this.
  case mark(Int)
  /// 0x09
  case echo(Int)
  /// 0x10
  indirect case join(JoinRequest)
  /// 0x11
  case leave(slot: Int)
  /// 0x12. While paused, a session is sent its roster but no messages.
  case pause(slot: Int, isPaused: Bool)
  /// 0x13. Makes one of this private session and those that the lives are in.
  case merge(slot: Int, lives: [Life])
  /// 0x20
  case track(slot: Int, ref: Int, life: Life, floor: Int, isFirst: Bool)
  /// 0x21
  case untrack(slot: Int, ref: Int)
  /// 0x22. Number 0 is unreliable.
  case send(slot: Int, number: Int, audience: Audience, batch: Batch)
  /// 0x23
  case flush(slot: Int)
  /// 0x24
  case ack(lane: Int, number: Int)
  /// 0x25. Stands for the `send` of a batch that the relay still holds.
  case reuse(slot: Int, number: Int)
  /// 0x26. Part of the batch of an unreliable `send`, so that the rest can be shed.
  case slice(slot: Int, audience: Audience, Piece)
  /// 0x30 to 0x37
  indirect case store(StoreRequest)

  package static func decode(type: UInt8, from r: inout ByteReader) throws(Failure) -> Self? {
    let lastRef = Limits.rosterEntries - 1
    return switch type {
    case 0x01: try .hello(Hello(from: &r))
    case 0x02: try .proof(signature: r.data(upTo: 64), keyProof: r.data(upTo: 32))
    case 0x03:
      try .attach(
        run: r.fixed64(), number: r.integer(), name: DisplayName(r.text()),
        info: VersionedInfo(from: &r), features: r.features())
    case 0x04: try .info(VersionedInfo(from: &r))
    case 0x05: .ping
    case 0x06: try .datagrams(token: r.nonce())
    case 0x07: try .probe(token: r.nonce(), hears: r.flag())
    case 0x08: try .mark(r.integer())
    case 0x09: try .echo(r.integer())
    case 0x13:
      try .merge(slot: r.integer(), lives: r.list(upTo: Limits.peersPerSession, Life.init(from:)))
    case 0x10: try .join(JoinRequest(from: &r))
    case 0x11: try .leave(slot: r.integer())
    case 0x12: try .pause(slot: r.integer(), isPaused: r.flag())
    case 0x20:
      try .track(
        slot: r.integer(), ref: r.integer(upTo: lastRef), life: Life(from: &r),
        floor: r.integer(), isFirst: r.flag())
    case 0x21: try .untrack(slot: r.integer(), ref: r.integer(upTo: lastRef))
    case 0x22:
      try .send(
        slot: r.integer(), number: r.integer(), audience: Audience(from: &r), batch: Batch(from: &r)
      )
    case 0x23: try .flush(slot: r.integer())
    case 0x24: try .ack(lane: r.integer(), number: r.integer())
    case 0x25: try .reuse(slot: r.integer(), number: r.integer())
    case 0x26: try .slice(slot: r.integer(), audience: Audience(from: &r), Piece(from: &r))
    default: try StoreRequest.decode(type: type, from: &r).map(Self.store)
    }
  }

  package func encode(to outbox: inout Outbox) {
    switch self {
    case .store(let request):
      request.encode(to: &outbox)
    case .hello(let hello):
      outbox.frame(0x01, hello.encode)
    case .proof(let signature, let keyProof):
      outbox.frame(0x02) {
        $0.append(data: signature)
        $0.append(data: keyProof)
      }
    case .attach(let run, let number, let name, let info, let features):
      outbox.frame(0x03) {
        $0.append(fixed64: run)
        $0.append(integer: number)
        $0.append(text: name.text)
        info.encode(to: &$0)
        if let features { $0.append(integer: features.rawValue) }
      }
    case .info(let info):
      outbox.frame(0x04, info.encode)
    case .ping:
      outbox.frame(0x05) { _ in }
    case .datagrams(let token):
      outbox.frame(0x06) { $0.append(data: token) }
    case .probe(let token, let hears):
      outbox.frame(0x07) {
        $0.append(data: token)
        $0.append(flag: hears)
      }
    case .mark(let number):
      outbox.frame(0x08) { $0.append(integer: number) }
    case .echo(let number):
      outbox.frame(0x09) { $0.append(integer: number) }
    case .merge(let slot, let lives):
      outbox.frame(0x13) {
        $0.append(integer: slot)
        $0.append(integer: lives.count)
        for life in lives { life.encode(to: &$0) }
      }
    case .join(let request):
      outbox.frame(0x10, request.encode)
    case .leave(let slot):
      outbox.frame(0x11) { $0.append(integer: slot) }
    case .pause(let slot, let isPaused):
      outbox.frame(0x12) {
        $0.append(integer: slot)
        $0.append(flag: isPaused)
      }
    case .track(let slot, let ref, let life, let floor, let isFirst):
      outbox.frame(0x20) {
        $0.append(integer: slot)
        $0.append(integer: ref)
        life.encode(to: &$0)
        $0.append(integer: floor)
        $0.append(flag: isFirst)
      }
    case .untrack(let slot, let ref):
      outbox.frame(0x21) {
        $0.append(integer: slot)
        $0.append(integer: ref)
      }
    case .send(let slot, let number, let audience, let batch):
      outbox.frame(0x22, ending: batch.bytes) {
        $0.append(integer: slot)
        $0.append(integer: number)
        audience.encode(to: &$0)
      }
    case .flush(let slot):
      outbox.frame(0x23) { $0.append(integer: slot) }
    case .ack(let lane, let number):
      outbox.frame(0x24) {
        $0.append(integer: lane)
        $0.append(integer: number)
      }
    case .reuse(let slot, let number):
      outbox.frame(0x25) {
        $0.append(integer: slot)
        $0.append(integer: number)
      }
    case .slice(let slot, let audience, let piece):
      outbox.frame(0x26, ending: piece.bytes) {
        $0.append(integer: slot)
        audience.encode(to: &$0)
        piece.encodeHeader(to: &$0)
      }
    }
  }
}

extension ByteReader {
  /// Whether a whole `send` of under 256 bytes comes next.
  package var startsWithSmallSend: Bool {
    var ahead = self
    let head = ahead.take(atMost: 5)
    return head.count == 5 && head[4] == 0x22 && head[0] | head[1] | head[2] == 0
      && head[3] <= ahead.remaining + 1
  }
}
