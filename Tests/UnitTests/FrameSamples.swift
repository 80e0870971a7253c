import EightwayTestKit
import EightwayWire

/// Random frames of every kind, with values that favour the edges.
extension Seeded {
  mutating func integer() -> Int {
    pick([0, 1, 127, 128, 16_384, Limits.integer, int(0...1_000_000)])!
  }

  mutating func text(upTo bytes: Int) -> String {
    (0..<int(1...bytes / 4)).map { _ in pick(["a", "Z", "-", " ", "é", "한", "🪺"])! }.joined()
  }

  mutating func label() -> Label { try! Label(text(upTo: 63)) }
  mutating func life() -> Life { Life(peer: NodeID(high: next(), low: next()), number: next()) }
  mutating func failure() -> Failure { Failure(Reason(text(upTo: 63)), text(upTo: 900)) }

  mutating func info() -> VersionedInfo {
    let pairs = (0..<int(0...4)).map { ("k\($0)" + text(upTo: 20), text(upTo: 200)) }
    return VersionedInfo(
      source: pick([.nowhere, .advert, .stated])!, version: integer(),
      info: try! PeerInfo(Dictionary(uniqueKeysWithValues: pairs)))
  }

  mutating func features() -> Features { Features(rawValue: integer()) }

  mutating func fields(from lowest: Int) -> RecordFields {
    var fields = RecordFields()
    for _ in 0..<int(1...4) { fields[max(lowest, integer())] = bytes(pick([0, 9, 256])!) }
    return fields
  }

  mutating func batch() -> Batch {
    Batch(
      (0..<int(1...4)).map { _ in bytes(pick([0, 1, 127, 128, 300])!) },
      topic: chance(20) ? "" : text(upTo: 255))
  }

  mutating func piece() -> Piece {
    Piece(of: bytes(600), at: pick([0, 128, 599])!, count: pick([1, 300, 600])!)
  }

  mutating func peerFrame() -> PeerFrame {
    switch int(0...26) {
    case 20...: return .store(storeRequest())
    case 18: return .reuse(slot: integer(), number: integer())
    case 19: return .slice(slot: integer(), audience: .listed([1, 300]), piece())
    case 16: return .mark(integer())
    case 17: return .echo(integer())
    case 13: return .datagrams(token: bytes(32))
    case 14: return .probe(token: bytes(32), hears: chance(50))
    case 15: return .merge(slot: integer(), lives: [life(), life()])
    case 0:
      return .hello(
        Hello(service: try! ServiceType("chat-app"), publicKey: bytes(65), nonce: bytes(32)))
    case 1: return .proof(signature: bytes(64), keyProof: bytes(pick([0, 32])!))
    case 2:
      return .attach(
        run: next(), number: integer(), name: try! DisplayName(text(upTo: 63)), info: info(),
        features: features())
    case 3: return .info(info())
    case 4: return .ping
    case 5:
      var request = JoinRequest(
        slot: integer(), life: next(), session: label(), mesh: chance(50) ? label() : nil)
      request.lastMesh = chance(50) ? label() : nil
      request.isPaused = chance(50)
      request.certificate = bytes(pick([0, 900])!)
      request.known = (0..<int(0...3)).map { _ in life() }
      request.fields = fields(from: RecordFields.firstPeerTag)
      return .join(request)
    case 6: return .leave(slot: integer())
    case 7: return .pause(slot: integer(), isPaused: chance(50))
    case 8:
      return .track(
        slot: integer(), ref: int(0...65_535), life: life(), floor: integer(), isFirst: chance(50))
    case 9: return .untrack(slot: integer(), ref: int(0...65_535))
    case 10:
      let audience = chance(50) ? Audience.everyone : .listed((0..<300).filter { _ in chance(2) })
      return .send(slot: integer(), number: integer(), audience: audience, batch: batch())
    case 11: return .flush(slot: integer())
    default: return .ack(lane: integer(), number: integer())
    }
  }

  mutating func record() -> MemberRecord {
    var record = MemberRecord(
      life: life(), name: try! DisplayName(text(upTo: 63)),
      session: SessionID(service: try! ServiceType("a1"), name: label()), mesh: label(),
      isAway: chance(50), info: info())
    record.isSeated = chance(50)
    record.certificate = bytes(pick([0, 900])!)
    (record.features, record.fields) = (features(), fields(from: 0))
    return record
  }

  mutating func linkFrame() -> LinkFrame {
    switch int(0...7) {
    case 7: return .suspect(next())
    case 5: return .mark(integer(), padding: bytes(pick([0, 1200])!))
    case 6: return .echo(integer())
    case 0: return .close(failure())
    case 1: return .ping
    case 2:
      return .identify(
        runID: next(), name: try! DisplayName(text(upTo: 63)), port: UInt16(int(0...65_535)))
    case 3:
      var state = LinkState(runID: next(), id: life().peer, name: try! DisplayName(text(upTo: 63)))
      (state.serial, state.neighbours) = (integer(), (0..<int(0...64)).map { _ in next() })
      state.costs = chance(50) ? nil : state.neighbours.map { _ in int(0...Limits.linkCost) }
      return .state(state)
    default:
      var packet = Packet(
        pick([.segment, .probe, .ack, .nack])!, isData: chance(50), number: integer())
      (packet.to, packet.from, packet.hopsLeft) = (next(), next(), int(0...64))
      (packet.toEpoch, packet.fromEpoch, packet.pass, packet.needs) = (
        integer(), integer(), integer(), integer()
      )
      packet.payload = bytes(pick([0, 10, 300])!)
      return .packet(packet)
    }
  }

  mutating func channelFrame() -> ChannelFrame {
    let chat = try! ServiceType("chat")
    switch int(-4...19) {
    case -4: return .reopen(feed: integer())
    case -3: return .sanctions(chat, [sanction(), sanction()])
    case -2: return .unseat(life(), to: chance(50) ? nil : label(), by: record().name)
    case -1: return .knock(on: life(), by: life())
    case 14...: return .sync(chat, syncFrame())
    case 13: return .slice(feed: integer(), number: integer(), audience: .listed([7]), piece())
    case 12: return .merge(chat, .unnamed, label())
    case 0:
      let service = Offer.Service(
        type: chat, meshSize: 8, refusesWhenFull: chance(50), keyTags: [bytes(16)])
      let rule = Offer.Rule(from: text(upTo: 99), to: text(upTo: 99), reach: .everything)
      var offer = Offer(
        clock: int(0...Limits.stamp), services: pick([nil, [], [service]])!, bridges: [rule])
      (offer.features, offer.roles) = (features(), chance(50) ? [:] : [chat: bytes(8)])
      return .offer(offer)
    case 1:
      return .claim(
        Claim(
          record: record(), attachment: integer(), stamp: int(0...Limits.stamp), birth: integer()))
    case 2:
      return .gone(
        life(), failure().reason, shortfalls: [Shortfall(recipient: life(), number: integer())])
    case 3: return .advert(chat, life().peer, info())
    case 4: return .progress(feed: integer(), life: life(), acked: integer(), isStuck: chance(50))
    case 5: return .open(feed: integer(), sender: life(), attachment: integer())
    case 6: return .close(feed: integer())
    case 7:
      return .track(
        feed: integer(), ref: int(0...99), life: life(), floor: integer(), isFirst: chance(50),
        acked: integer())
    case 8: return .untrack(feed: integer(), ref: int(0...99))
    case 9:
      return .send(feed: integer(), number: integer(), audience: .listed([1, 200]), batch: batch())
    case 10: return .allow(bytes: integer(), service: chance(50) ? try! ServiceType("chat") : nil)
    default: return .flush(feed: integer())
    }
  }

  mutating func relayFrame() -> RelayFrame {
    switch int(-2...27) {
    case -2: return .knock(slot: integer(), life: life())
    case -1: return .forbidden(slot: integer(), count: int(0...999), failure())
    case 23...: return .store(storeAnswer())
    case 19: return .mark(integer())
    case 20: return .echo(integer())
    case 21: return .slice(lane: integer(), number: integer(), piece())
    case 22: return .release(slot: integer(), number: integer())
    case 18: return .features(features())
    case 17: return .unmerged(slot: integer(), life: life(), failure())
    case 15: return .terms(Terms())
    case 16: return .elsewhere([text(upTo: 99), text(upTo: 99)])
    case 13: return .linked([life().peer, life().peer])
    case 14: return .allow(slot: integer(), bytes: integer())
    case 0: return .challenge(version: integer(), nonce: bytes(32), needsKey: chance(50))
    case 1:
      var terms = Terms()
      (terms.meshSize, terms.grace) = (int(2...8), .milliseconds(int(0...100_000)))
      return .welcome(keyProof: bytes(32), terms: terms)
    case 2: return .close(failure(), mayRetry: chance(50))
    case 3: return .ping
    case 4:
      let topics = Reach.topics([try! Topic(text(upTo: 255))])
      return .member(
        slot: integer(), reach: pick([.nothing, .everything, topics])!, record: record())
    case 5:
      return .left(
        slot: integer(), life: life(), reason: failure().reason, acked: integer(), due: integer())
    case 6: return .joined(slot: integer(), mesh: label(), held: pick([nil, 3...300])!)
    case 7: return .ended(slot: integer(), failure())
    case 8:
      return .open(
        lane: integer(), slot: integer(), sender: life(), floor: integer(), isFirst: chance(50))
    case 9: return .deliver(lane: integer(), number: integer(), batch: batch())
    case 10: return .hurry(lane: integer())
    case 11: return .confirm(slot: integer(), number: integer())
    default: return .stuck(slot: integer(), life: life(), isStuck: chance(50), acked: integer())
    }
  }
}

extension MemberRecord {
  /// As a relay of 0.1 passes it on.
  var asReleased: MemberRecord {
    var record = self
    (record.features, record.fields) = (.unstated, RecordFields())
    return record
  }
}
