import EightwayWire

/// One life's two ends: where its batches are kept, and where others' reach it. It lasts while the
/// life is a member, or some sender tracks it.
final class Endpoint {
  let life: Life
  /// Nil for a life that is no member.
  private(set) var session: SessionLoad?
  /// Nil for a member of this relay, which has a slot while it is connected.
  var host: RelayRunID?
  /// As it ends a `member` frame.
  private(set) var record: [UInt8] = []
  var slot: Slot?
  var origin: Origin?
  var intake: Intake?

  private var charge: Charge
  /// The origins that track it, oldest first, and the ref that each has for it. As two arrays they
  /// take ten bytes a pair.
  private(set) var senders: [Origin] = []
  private var refs: [UInt16] = []

  init(_ life: Life, chargedTo account: Account) {
    (self.life, charge) = (life, Charge(.replay, to: account))
    charge.set(account.memory.strangerCost)
  }

  deinit { charge.set(0) }

  var isUnused: Bool { session == nil && senders.isEmpty }

  func move(to new: SessionLoad?) {
    new?.size += 1
    exchange(&session, with: new)?.size -= 1
    // One that is no member is held by its senders, and so counts with their tracks.
    let bytes = new == nil ? charge.account.memory.strangerCost : charge.bytes
    charge.set(0)
    charge = Charge(new == nil ? .replay : .members, to: new?.account ?? charge.account)
    charge.set(bytes)
    if new == nil { (record, host) = ([], nil) }
  }

  /// The table has a record too.
  func setRecord(_ encoded: [UInt8], memberCost: Int) {
    record = encoded
    charge.set(memberCost + 2 * encoded.count)
  }

  func ref(in origin: Origin) -> Int? { sender(numbered: origin.serial)?.ref }

  func sender(numbered serial: Int) -> (origin: Origin, ref: Int)? {
    let place = place(of: serial)
    guard place < senders.count, senders[place].serial == serial else { return nil }
    return (senders[place], Int(refs[place]))
  }

  func forEachTrack(_ body: (Origin, _ ref: Int) -> Void) {
    for (origin, ref) in zip(senders, refs) { body(origin, Int(ref)) }
  }

  func add(_ origin: Origin, ref: Int) {
    let place = place(of: origin.serial)
    senders.reserveSparingly(senders.count + 1)
    refs.reserveSparingly(refs.count + 1)
    senders.insert(origin, at: place)
    refs.insert(UInt16(ref), at: place)
  }

  func remove(_ origin: Origin) {
    let place = place(of: origin.serial)
    senders.remove(at: place)
    refs.remove(at: place)
    if senders.count < senders.capacity / 4 {
      (senders, refs) = (senders.map { $0 }, refs.map { $0 })
    }
  }

  private func place(of serial: Int) -> Int {
    senders.firstIndex(ofSorted: { $0.serial >= serial })
  }
}

extension Array {
  /// Grows by a sixteenth, where doubling would waste up to half of the largest tables.
  mutating func reserveSparingly(_ wanted: Int) {
    if wanted > capacity { reserveCapacity(Swift.max(wanted, capacity + capacity / 16 + 2)) }
  }
}
