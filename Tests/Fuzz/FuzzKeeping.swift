import EightwayPeerCore
import EightwayRouter
import EightwayTestKit
import EightwayWire

private let chat = try! ServiceType("chat")

private func keepingWorld() -> World {
  var (policy, service, flow, random) = (Policy(), ServicePolicy(), FlowLimits(), Seeded(1))
  service.keep = KeepPolicy()
  (service.keep!.size, service.keep!.lifetime) = (40_000, .seconds(30))
  (policy.services, policy.linkKeys) = ([chat: service], [SharedKey(using: &random)])
  (flow.window, flow.congestion, flow.batch, flow.slice) = (4000, 200, 400, 60)
  return World(policy: policy, flow: flow)
}

/// Whatever a hostile client asks of the store, an honest one's messages are still kept and read.
func fuzzStore(_ script: ArraySlice<UInt8>) {
  var script = script
  let world = keepingWorld()
  let seat = world.seat("seat")
  seat.send("", padding: 300)
  seat.share(500)
  world.settle()
  let stored = world.relays[0].disk.contents.entries.map(\.id)
  var (hostile, number) = (RawPeer.attached(to: world, features: .client), 0)
  hostile.join()
  for step in 2..<66 {
    guard let action = script.popFirst().map(Int.init) else { break }
    let (id, entry) = (action >> 4 & 3, stored[action >> 7])
    func request(_ request: StoreRequest) { hostile.send(.store(request)) }
    switch action & 15 {
    case 0: world.run(for: .seconds(id * 5 + 1))
    case 1:
      let kind = Note.Kind(rawValue: script.edge() % 6) ?? .value
      request(.note(slot: 1, Note(kind, key: "\(id)", version: script.edge())))
    case 2, 3:
      var batch = Batch(topic: .none, kind: action & 1 == 0 ? .messages : .pieces)
      let whole = Array(script.piece()) + [0, 0]
      Piece(of: whole, at: id & 1, count: id < 2 ? 1 : 999).message.withUnsafeBytes {
        batch.append($0)
      }
      number += 1
      hostile.send(
        .send(slot: 1, number: number, audience: id == 3 ? .listed([]) : .everyone, batch: batch))
    case 4, 5:
      var query = Query()
      (query.kinds, query.last) = (
        Query.Kinds(rawValue: script.edge() & 7), id == 0 ? nil : id * id
      )
      query.bookmark = Bookmark(id: entry, offset: script.edge())
      if action & 1 == 1 {
        query.positions = [entry.log: Position(messages: script.edge(), keys: script.edge())]
      }
      request(.read(id: id, slot: 1, query))
    case 6: request(.fetch(id: id, slot: 1, entry, offset: script.edge()))
    case 7: request(.more(id: id, bytes: script.edge()))
    case 8: request(.stop(id: id))
    case 9:
      let size = script.edge()
      let digest = world.sha256(Array(repeating: 0, count: min(size, 300)))
      request(
        .share(
          id: id, slot: 1, life: UInt64(action >> 6),
          FileOffer(size: size, digest: digest, name: "")))
    case 10: request(.chunk(id: id, Array(repeating: 0, count: min(script.edge(), 300))))
    case 11:
      hostile = RawPeer.attached(to: world, signer: hostile.signer, number: step, features: .client)
      hostile.join()
      number = max(0, number + 1 - id)
    case 12: hostile.send(.leave(slot: 1))
    case 13: hostile.wire.down.isStalled.toggle()
    default: hostile.send(bytes: script.frame())
    }
  }
  let reader = seat.history(last: 0)
  world.settle()
  seat.send("still kept")
  world.run(for: .seconds(1))
  precondition(reader.story.contains("still kept") && seat.peer.dials == 1)
}

/// A hostile box can spoil a client's history and files, but not its process.
func fuzzReaders(_ script: ArraySlice<UInt8>) {
  var script = script
  _ = try? Cursor(parsing: "ewc1-" + script.hex).description
  let world = keepingWorld()
  let seat = world.seat("seat")
  let store = seat.peer.core.sessions[0].store
  let history = store.start(HistoryReader(Query()))
  let state = store.start(StateReader(of: .none))
  let fetch = store.start(Fetch(EntryID(log: 1, stamp: 1), size: 300))
  let share = store.start(Share(FileOffer(size: 300, digest: world.sha256([]), name: ""), life: 1))
  seat.peer.wire?.up.isStalled = true
  for _ in 0..<64 {
    guard let action = script.popFirst().map(Int.init) else { break }
    let id = 1 + action >> 3 & 7
    let answer: StoreAnswer =
      switch action & 7 {
      case 0: .clock(script.edge())
      case 1: .stored(id: id, offset: script.edge())
      case 2: .finished(id: id, action > 127 ? nil : Failure(.notKept, ""))
      case 3, 4: .data(id: id, HistoryFrame.entry(record: script.entry().record).encoded)
      case 5:
        .data(id: id, HistoryFrame.skip(Run(of: script.entry(), count: script.edge())).encoded)
      default: .data(id: id, script.frame())
      }
    world.settle()
    seat.peer.wire?.down.write(RelayFrame.store(answer).encoded)
    world.settle()
    while (try? history.next()) != nil {}
    _ = (try? state.nextChange(), try? fetch.read())
    if let wanted = share.wanted { share.supply(wanted.map { _ in 0 }, at: wanted.lowerBound) }
    seat.send("", key: "key")
  }
  precondition((try? Cursor(parsing: history.cursor.description)) != nil)
}

/// A linked box is trusted with what is kept, but cannot bring this one down.
func fuzzCopying(_ script: ArraySlice<UInt8>) {
  var script = script
  let world = keepingWorld()
  let (seat, other) = (world.seat("seat"), RawRelay(in: world))
  seat.history()
  seat.send("", padding: 300)
  world.settle()
  let own = world.relays[0].disk.contents.entries[0].id
  for _ in 0..<64 {
    guard let action = script.popFirst().map(Int.init) else { break }
    let (log, isFile) = (action > 127 ? own.log : action >> 4 & 1, action & 64 > 0)
    func send(_ frame: SyncFrame) { other.send(.sync(chat, frame)) }
    switch action & 7 {
    case 0: world.run(for: .seconds(action >> 4))
    case 1:
      var have = Holdings()
      (have.isFirst, have.stamp, have.version, have.asks) = (
        isFile, script.edge(), script.edge(), action
      )
      have.logs = [
        LogSummary(
          log: log, head: script.edge(), newest: script.edge(), age: script.edge(),
          assumedAge: script.edge())
      ]
      send(.have(have))
    case 2:
      let span = Span(log: log, after: script.edge(), through: script.edge())
      send(.pull([span], Bookmark(id: own, offset: script.edge())))
    case 3:
      send(
        isFile
          ? .want(digest: world.sha256([]), offset: script.edge()) : .lack(isFile: action > 127))
    case 4, 5:
      let entry = script.entry()
      let frames: [HistoryFrame] = [
        .gap(EntryID(log: entry.id.log, stamp: script.edge())), .entry(record: entry.record),
        .position([entry.id.log: Position(messages: entry.id.stamp)]),
      ]
      send(.page(isFile: false, Piece(of: frames.flatMap(\.encoded), at: 0, count: 9999)))
    case 6: send(.page(isFile: isFile, Piece(of: script.frame(), at: 0, count: 9999)))
    default: seat.send("", key: "key")
    }
  }
  world.run(for: .seconds(70))
}

extension ArraySlice<UInt8> {
  /// A small number, or one near the limit.
  fileprivate mutating func edge() -> Int {
    let byte = Int(popFirst() ?? 0)
    return byte < 240 ? byte : Limits.integer - (255 - byte)
  }

  fileprivate mutating func entry() -> Entry {
    let choice = Int(popFirst() ?? 0)
    let note = Note(Note.Kind(rawValue: choice % 6) ?? .value, key: "key", version: edge())
    let file = FileOffer(size: edge(), digest: ToyCryptography().sha256([]), name: "")
    let sender = MemberRecord(
      life: Life(peer: NodeID(high: 1, low: 1), number: .max), name: try! DisplayName("x"),
      session: SessionID(service: chat, name: .lobby), mesh: .lobby, isAway: false, info: .unknown)
    var entry = Entry(
      choice > 127 ? file.batch : Batch([[1], Array(piece())]), note: note,
      numbers: (edge(), edge()), by: sender)
    (entry.id, entry.offset, entry.time) = (
      EntryID(log: choice >> 4 & 1, stamp: edge()), edge(), edge()
    )
    return entry
  }
}
