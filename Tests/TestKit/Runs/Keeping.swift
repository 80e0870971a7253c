import EightwayPeerCore
import EightwayRouter
import EightwayWire

/// What a run of the shape `keeping` adds: writers and readers, faults of disks and clocks, and
/// the demand that every box ends with everything.
extension Simulation {
  private static let year = 365 * 86_400_000

  private var keeping: KeepingAudit { world.audit.keeping }

  func startKeeping(_ plan: Site.Keeping) {
    world.audit.expect(plan.policy)
    keeping.mayStrand = !plan.isCalm
    for relay in world.relays {
      relay.diskDelay = .milliseconds(world.random.pick([0, 0, 5, 40])!)
      relay.disk.willSetAside = { [unowned self, unowned relay] in lose(diskOf: relay) }
      guard plan.hasWrongClocks else { continue }
      relay.dateAtStart += world.random.pick([0, Self.year, -Self.year, -relay.dateAtStart])!
    }
    // A sender that moves is kept in order only between boxes that have met.
    if plan.isCalm { world.run(for: .seconds(1)) }
  }

  func keep() {
    guard let seat = world.random.pick(seated.filter { $0.peer.knowsKeeping && $0.isStaying }),
      !seat.session.name.isPrivate
    else { return }
    // On a topic that no bridge carries, so that each key has one session.
    let (key, topic) = (world.random.pick(["a", "b", "c"])!, seat.session.name.description)
    switch world.random.int(0...19) {
    case 0..<7 where seat.waitingSends < 8:
      seat.send("", padding: world.random.int(0...400), topic: topic, key: key)
    case 7..<9 where seat.waitingSends < 8: seat.remove(key, topic: topic)
    case 9 where seat.readers.count < 2:
      seat.history(last: world.random.chance(30) ? world.random.int(0...20) : nil)
    case 10 where seat.readers.count < 2:
      let all = world.everyPeer.flatMap(\.seats).filter { $0.session == seat.session }
      seat.history(after: world.random.pick(all.flatMap(\.readers).filter { !$0.items.isEmpty }))
    case 11: seat.share(world.random.int(0...5000))
    case 12, 13: world.random.pick(seat.readers.flatMap(\.files)).map { seat.fetch($0) }
    case 14..<17: world.random.pick(seat.readers)?.read(atMost: world.random.int(1...5))
    default: seat.flush()
    }
  }

  /// In a calm run the boxes and their links are sound, and only peers come and go.
  func injectKeepingFault(_ plan: Site.Keeping) {
    let (relay, peer) = (world.random.pick(world.relays)!, world.random.pick(world.peers))
    switch world.random.int(0...(plan.isCalm ? 2 : plan.harmsDisks ? 12 : 6)) {
    case 0, 1:
      peer?.relays.shuffle(using: &world.random)
      peer?.redial()
    case 2: peer?.wire?.cut()
    case 3, 4: relay.disk.writesLeft = min(relay.disk.writesLeft, world.random.int(0...10))
    case 5: relay.diskDelay = .milliseconds(world.random.int(0...300))
    case 6 where plan.hasWrongClocks:
      // Set while it runs, which must age nothing.
      guard relay.dateAtStart == 0, relay.router != nil else { return }
      relay.dateAtStart = 1_830_000_000_000
    case 6: break
    case 7: (relay.disk.writeFault, keeping.hasDiskFailed) = (StoreFault("the disk is full"), true)
    case 8: (relay.diskDelay, keeping.hasDiskFailed) = (.seconds(8), true)
    case 9: (relay.disk.isDamaged, keeping.hasDiskFailed) = (true, true)
    case 10: backups.append((relay.disk.contents, relay.dateAtStart))
    default:
      // It is wiped, restored from an old copy, or made a clone of another box. A copy from a box
      // whose date was a year behind would look a year old.
      relay.kill()
      lose(diskOf: relay)
      let copies = backups + world.relays.map { ($0.disk.contents, $0.dateAtStart) }
      let copy = world.random.pick(copies.filter { $0.1 == relay.dateAtStart })
      relay.disk.contents = (world.random.chance(70) ? copy?.0 : nil) ?? MemoryStorage.Contents()
      world.audit.count("disk replaced")
      relay.start()
    }
  }

  func repairDisks() {
    for relay in world.relays {
      // No box outlives a write that failed for want of power.
      if relay.disk.writesLeft == 0, relay.router != nil { relay.kill() }
      (relay.disk.writeFault, relay.disk.writesLeft) = (nil, .max)
      if relay.diskDelay > .milliseconds(40) { relay.diskDelay = .zero }
    }
  }

  func checkKeeping() {
    // A long history takes a while from a slow disk.
    world.run(for: .seconds(60)) { [self] in
      seated.filter(\.isStaying).flatMap(\.readers).allSatisfy(\.isCaughtUp)
    }
    world.run(for: .seconds(3))
    let old = seated.filter(\.isStaying).flatMap(\.readers)
    for reader in old { keeping.checkIsWhole(reader) }
    let fresh = world.relays.indices.map { world.addPeer("fresh", key: site.keys.first, at: [$0]) }
    // One at a time, since a session that refuses when full may have room for no more.
    for path in ["chat", "chat/staff"] {
      for seat in seated where site.whenFull == .refuse { seat.leave() }
      let readers = fresh.map { peer in
        world.run(for: .milliseconds(300))
        let seat = peer.join(path)
        let reader = seat.history()
        world.run(for: .seconds(60)) { reader.isCaughtUp }
        var unfetched = 0
        for id in keeping.checkIsWhole(reader) where reader.files.contains(id) {
          unfetched += 1
          seat.fetch(id) { [world] failure in
            world.trace("\(seat) fetches \(id): \(failure?.message ?? "done")")
            if failure == nil { unfetched -= 1 }
          }
        }
        world.run(for: .seconds(60)) { unfetched == 0 }
        if unfetched > 0 { world.audit.fail("a shared file cannot be fetched on every box") }
        seat.leave()
        return reader
      }
      keeping.checkAgreement(
        of: readers, and: old.filter { $0.seat.session == readers[0].seat.session })
    }
  }

  /// After everyone has long been gone.
  func checkDisks(_ plan: Site.Keeping) {
    for relay in world.relays {
      let (entries, files) = (relay.disk.contents.entries, relay.disk.contents.files)
      if keeping.lifetime != nil, !entries.isEmpty || !files.isEmpty {
        world.audit.fail("\(relay.name) keeps something past its time")
      }
      let listed = entries.compactMap(\.file)
      if entries.map(\.record.count).reduce(0, +)
        + Dictionary(listed.map { ($0.digest, $0.size) }, uniquingKeysWith: max).values.reduce(0, +)
        > plan.policy.size
        || files.count(where: { !$0.key.hasSuffix(".part") }) > listed.count
      {
        world.audit.fail("\(relay.name) keeps more than its size, or a file that nothing lists")
      }
    }
  }

  private func lose(diskOf relay: SimRelay) {
    keeping.lose(
      relay.disk.contents, leaving: world.relays.filter { $0 !== relay }.map(\.disk.contents))
  }
}
