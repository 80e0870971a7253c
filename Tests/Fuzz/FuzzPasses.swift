import EightwayPeerCore
import EightwayRouter
import EightwayTestKit
import EightwayWire

/// Whatever is taken for a pass is written back the same, and the file of sanctions traps on nothing.
func fuzzPassText(_ input: ArraySlice<UInt8>) {
  let (raw, secret) = (String(decoding: input, as: UTF8.self), [UInt8](repeating: 0, count: 32))
  for text in [raw, "ewp1-" + input.hex, "ewp1-" + (input + secret).hex] {
    _ = SharedKey.redacting(text)
    guard let credential = try? Credential(parsing: text) else { continue }
    precondition((try? Credential(parsing: credential.revealed)) == credential)
    _ = (credential.claims?.allows(.lobby), credential.claims?.expiry?.asDate)
  }
  let saved = "ews1-" + (input + ToyCryptography().sha256(Array(input)).prefix(8)).hex
  _ = try? SavedSanctions(parsing: saved, using: ToyCryptography())
  _ = (try? Subject(parsing: raw), MessageID(raw))
}

/// Whatever a pupil sends, its class hears only `chat` from it, and the staff room nothing.
func fuzzPassHolder(_ script: ArraySlice<UInt8>) {
  var (script, policy, service, rights) = (script, Policy(), ServicePolicy(), Rights())
  let (chat, role, topic) = (try! ServiceType("chat"), try! RoleName("pupil"), try! Topic("chat"))
  let key = try! SharedKey(parsing: "ewk1-" + String(repeating: "1", count: 64))
  (rights.topics, rights.maySendFiles, rights.mayMeetPrivately) = (.topics([topic]), false, false)
  (rights.rates, rights.mayModerate) = (Rates(messages: 20, bytes: 2000), script.count % 4 == 0)
  (service.keys, service.roles, service.keep) = ([key], [role: rights], KeepPolicy())
  policy.services = [chat: service]
  let world = World(policy: policy)
  let (mate, staff) = (world.addPeer(key: key).join(), world.addPeer(key: key).join("chat/staff"))
  world.settle()
  let claims = try! PassClaims(
    id: PassID(1), service: chat, role: role, sessions: [Wildcard("lobby")], name: nil, expiry: nil)
  let pupil = RawPeer.attached(
    to: world, features: .client,
    credential: Credential(claims, under: key, using: ToyCryptography()))
  pupil.join()
  for (ref, seat) in [mate, staff].enumerated() {
    pupil.send(.track(slot: 1, ref: ref, life: seat.life, floor: 0, isFirst: true))
  }
  var number = 0
  for _ in 0..<64 {
    guard let action = script.popFirst().map(Int.init) else { break }
    let small = action >> 3
    switch action & 7 {
    case 0, 1, 2:
      let kinds: [Batch.Kind] = [.messages, .signals, .pieces, .unknown]
      var batch = Batch(
        topic: [topic, .none, try! Topic("announce")][small % 3], kind: kinds[small >> 2 & 3])
      script.piece().withUnsafeBytes { batch.append($0) }
      if action & 7 > 0 { number += 1 }
      pupil.send(
        .send(
          slot: 1, number: action & 7 > 0 ? number : 0,
          audience: small > 15 ? .listed([0, 1]) : .everyone, batch: batch))
    case 3: pupil.send(.store(.note(slot: 1, Note(Note.Kind(rawValue: small & 7) ?? .receipt))))
    case 4:
      let target =
        small > 15
        ? String(decoding: script.piece(), as: UTF8.self)
        : [mate, staff][small >> 3].id.description
      let request = ModerationRequest(
        ModerationRequest.Action.allCases[small & 7], target, mesh: "red")
      pupil.send(.store(.moderate(id: 1, slot: 1, request)))
    case 5: pupil.join(small > 15 ? "staff" : "lobby", life: 2) { $0.slot = 2 + small }
    case 6: world.run(for: .milliseconds(small * 100))
    default: pupil.send(bytes: script.frame())
    }
  }
  world.run(for: .seconds(3))
  for case .message(_, let heard, _, _) in mate.events { precondition(heard == topic) }
  precondition(mate.transfers.isEmpty && (mate.isSeated || rights.mayModerate))
  precondition(staff.isSeated && staff.events.count == 1)
}
