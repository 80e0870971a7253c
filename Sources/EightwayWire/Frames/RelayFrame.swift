/// What a relay sends to a peer, laid out as `PeerFrame` is.
package enum RelayFrame: Frame, Hashable {
  /// 0x41
  case challenge(version: Int, nonce: [UInt8], needsKey: Bool)
  /// 0x42
  case welcome(keyProof: [UInt8], terms: Terms)
  /// 0x43. The last frame of a connection. Unless `mayRetry`, dialling again would not help.
  case close(Failure, mayRetry: Bool)
  /// 0x45
  case ping
  /// 0x46. The relays that this one can reach, so the client has no cause to move to them.
  case linked([NodeID])
  /// 0x47. Replaces those in `welcome`.
  case terms(Terms)
  /// 0x48. Before a relay stops: where else the service is, each as `HOST:PORT`.
  case elsewhere([String])
  /// 0x49. The answer to an `attach` that states features.
  case features(Features)
  /// 0x4A. The peer is to echo the number as soon as it reads this.
  case mark(Int)
  /// 0x4B
  case echo(Int)
  /// 0x50. `reach` says which of the recipient's messages get to that member.
  indirect case member(slot: Int, reach: Reach, record: MemberRecord)
  /// 0x51. `acked` is how far that member had acknowledged the recipient's batches, and `due` a batch
  /// of its own that the recipient should have and may not.
  case left(slot: Int, life: Life, reason: Reason, acked: Int, due: Int)
  /// 0x52. Follows the whole roster. `held` are the batches that the peer may `reuse`.
  case joined(slot: Int, mesh: Label, held: ClosedRange<Int>? = nil)
  /// 0x53. With the reason `moved`, the peer is to join again.
  case ended(slot: Int, Failure)
  /// 0x54. The session of that life cannot be merged with this one.
  case unmerged(slot: Int, life: Life, Failure)
  /// 0x55. Before `joined` unless there are no limits, and when they change.
  indirect case rights(slot: Int, Rights)
  /// 0x56. That life asks to merge its private session with this one.
  case knock(slot: Int, life: Life)
  /// 0x60
  case open(lane: Int, slot: Int, sender: Life, floor: Int, isFirst: Bool)
  /// 0x61. Number 0 is unreliable.
  case deliver(lane: Int, number: Int, batch: Batch)
  /// 0x62. The sender is waiting, so acknowledge now.
  case hurry(lane: Int)
  /// 0x63
  case confirm(slot: Int, number: Int)
  /// 0x64
  case stuck(slot: Int, life: Life, isStuck: Bool, acked: Int)
  /// 0x65. How much of its window the peer may have on its way, while the relay is short of memory.
  case allow(slot: Int, bytes: Int)
  /// 0x66. Part of the batch of a `deliver`, so that other frames can pass between the parts.
  case slice(lane: Int, number: Int, Piece)
  /// 0x67. The one recipient of that batch has it, though an earlier batch is unconfirmed.
  case release(slot: Int, number: Int)
  /// 0x68. So many messages were dropped, since the rights rule them out. It comes before their `confirm`.
  indirect case forbidden(slot: Int, count: Int, Failure)
  /// 0x70 to 0x74
  indirect case store(StoreAnswer)

  package static func decode(type: UInt8, from r: inout ByteReader) throws(Failure) -> Self? {
    switch type {
    case 0x41: try .challenge(version: r.integer(), nonce: r.nonce(), needsKey: r.flag())
    case 0x42: try .welcome(keyProof: r.data(upTo: 32), terms: Terms(from: &r))
    case 0x43: try .close(r.failure(), mayRetry: r.flag())
    case 0x45: .ping
    case 0x46: try .linked(r.list(upTo: Limits.relays, NodeID.init(from:)))
    case 0x47: try .terms(Terms(from: &r))
    case 0x48: try .elsewhere(r.list(upTo: Limits.links) { r throws(Failure) in try r.text() })
    case 0x49: try .features(Features(rawValue: r.integer()))
    case 0x4A: try .mark(r.integer())
    case 0x4B: try .echo(r.integer())
    case 0x50:
      try .member(
        slot: r.integer(), reach: Reach(from: &r), record: MemberRecord(from: &r).extended(from: &r)
      )
    case 0x51:
      try .left(
        slot: r.integer(), life: Life(from: &r), reason: r.reason(), acked: r.integer(),
        due: r.integer())
    case 0x52:
      try .joined(slot: r.integer(), mesh: Label(r.text()), held: r.remaining > 0 ? r.range() : nil)
    case 0x53: try .ended(slot: r.integer(), r.failure())
    case 0x54: try .unmerged(slot: r.integer(), life: Life(from: &r), r.failure())
    case 0x60:
      try .open(
        lane: r.integer(), slot: r.integer(), sender: Life(from: &r), floor: r.integer(),
        isFirst: r.flag())
    case 0x61: try .deliver(lane: r.integer(), number: r.integer(), batch: Batch(from: &r))
    case 0x62: try .hurry(lane: r.integer())
    case 0x63: try .confirm(slot: r.integer(), number: r.integer())
    case 0x64:
      try .stuck(slot: r.integer(), life: Life(from: &r), isStuck: r.flag(), acked: r.integer())
    case 0x65: try .allow(slot: r.integer(), bytes: r.integer())
    case 0x66: try .slice(lane: r.integer(), number: r.integer(), Piece(from: &r))
    case 0x67: try .release(slot: r.integer(), number: r.integer())
    case 0x55: try .rights(slot: r.integer(), Rights(from: &r))
    case 0x56: try .knock(slot: r.integer(), life: Life(from: &r))
    case 0x68: try .forbidden(slot: r.integer(), count: r.integer(upTo: 1 << 32), r.failure())
    default: try StoreAnswer.decode(type: type, from: &r).map(Self.store)
    }
  }

  package func encode(to outbox: inout Outbox) {
    switch self {
    case .store(let answer):
      answer.encode(to: &outbox)
    case .rights(let slot, let rights):
      outbox.frame(0x55, integers: slot, then: rights.encode)
    case .knock(let slot, let life):
      outbox.frame(0x56, integers: slot, then: life.encode)
    case .forbidden(let slot, let count, let failure):
      outbox.frame(0x68, integers: slot, count) { $0.append(failure: failure) }
    case .challenge(let version, let nonce, let needsKey):
      outbox.frame(0x41) {
        $0.append(integer: version)
        $0.append(data: nonce)
        $0.append(flag: needsKey)
      }
    case .welcome(let keyProof, let terms):
      outbox.frame(0x42) {
        $0.append(data: keyProof)
        terms.encode(to: &$0)
      }
    case .close(let failure, let mayRetry):
      outbox.frame(0x43) {
        $0.append(failure: failure)
        $0.append(flag: mayRetry)
      }
    case .ping:
      outbox.frame(0x45) { _ in }
    case .linked(let ids):
      outbox.frame(0x46) {
        $0.append(integer: ids.count)
        for id in ids { id.encode(to: &$0) }
      }
    case .terms(let terms):
      outbox.frame(0x47, terms.encode)
    case .elsewhere(let addresses):
      outbox.frame(0x48) {
        $0.append(integer: addresses.count)
        for address in addresses { $0.append(text: address) }
      }
    case .features(let features):
      outbox.frame(0x49) { $0.append(integer: features.rawValue) }
    case .mark(let number):
      outbox.frame(0x4A) { $0.append(integer: number) }
    case .echo(let number):
      outbox.frame(0x4B) { $0.append(integer: number) }
    case .member(let slot, let reach, let record):
      Self.encodeMember(slot: slot, reach: reach, record: record.encoded, to: &outbox)
    case .left(let slot, let life, let reason, let acked, let due):
      outbox.frame(0x51) {
        $0.append(integer: slot)
        life.encode(to: &$0)
        $0.append(text: reason.description)
        $0.append(integer: acked)
        $0.append(integer: due)
      }
    case .joined(let slot, let mesh, let held):
      outbox.frame(0x52) {
        $0.append(integer: slot)
        $0.append(text: mesh.description)
        guard let held else { return }
        $0.append(integer: held.lowerBound)
        $0.append(integer: held.upperBound)
      }
    case .ended(let slot, let failure):
      outbox.frame(0x53) {
        $0.append(integer: slot)
        $0.append(failure: failure)
      }
    case .unmerged(let slot, let life, let failure):
      outbox.frame(0x54) {
        $0.append(integer: slot)
        life.encode(to: &$0)
        $0.append(failure: failure)
      }
    case .open(let lane, let slot, let sender, let floor, let isFirst):
      outbox.frame(0x60) {
        $0.append(integer: lane)
        $0.append(integer: slot)
        sender.encode(to: &$0)
        $0.append(integer: floor)
        $0.append(flag: isFirst)
      }
    case .deliver(let lane, let number, let batch):
      Self.encodeDeliver(lane: lane, number: number, batch: batch, to: &outbox)
    case .hurry(let lane):
      outbox.frame(0x62) { $0.append(integer: lane) }
    case .confirm(let slot, let number):
      outbox.frame(0x63) {
        $0.append(integer: slot)
        $0.append(integer: number)
      }
    case .allow(let slot, let bytes):
      outbox.frame(0x65) {
        $0.append(integer: slot)
        $0.append(integer: bytes)
      }
    case .slice(let lane, let number, let piece):
      outbox.frame(0x66, ending: piece.bytes) {
        $0.append(integer: lane)
        $0.append(integer: number)
        piece.encodeHeader(to: &$0)
      }
    case .release(let slot, let number):
      outbox.frame(0x67) {
        $0.append(integer: slot)
        $0.append(integer: number)
      }
    case .stuck(let slot, let life, let isStuck, let acked):
      outbox.frame(0x64) {
        $0.append(integer: slot)
        life.encode(to: &$0)
        $0.append(flag: isStuck)
        $0.append(integer: acked)
      }
    }
  }

  /// Writes `member` from a record's `encoded` bytes, which all who are told of it can share.
  package static func encodeMember(
    slot: Int, reach: Reach, record: [UInt8], to outbox: inout Outbox
  ) {
    outbox.frame(0x50) {
      $0.append(integer: slot)
      reach.encode(to: &$0)
      $0.append(contentsOf: record)
    }
  }

  /// The fast path's way to write `deliver`, which spares building the enum for each recipient.
  package static func encodeDeliver(lane: Int, number: Int, batch: Batch, to outbox: inout Outbox) {
    guard batch.bytes.count >= Outbox.smallestShared else {
      return withUnsafeTemporaryAllocation(byteCount: SmallDeliveries.largest, alignment: 1) {
        var frames = SmallDeliveries(in: $0)
        frames.add(batch.bytes, number: number, lane: lane)
        outbox.append(frames.bytes)
      }
    }
    outbox.frame(0x61, ending: batch.bytes) {
      $0.append(integer: lane)
      $0.append(integer: number)
    }
  }
}

extension ByteReader {
  /// Nil if it is empty.
  fileprivate mutating func range() throws(Failure) -> ClosedRange<Int>? {
    let (first, last) = try (integer(), integer())
    return first <= last ? first...last : nil
  }
}
