import EightwayWire

/// One file on its way to the life's box. The box says where to go on, and the app supplies the bytes.
package final class Share: StoreTask, @unchecked Sendable {
  /// How much the box has.
  package private(set) var stored = 0

  private let offer: FileOffer
  private let life: UInt64
  /// Where the bytes that wait to be written start. Nil until the present box has said.
  private var position: Int?
  private var pending: ArraySlice<UInt8> = []

  /// `life` is random.
  package init(_ offer: FileOffer, life: UInt64) { (self.offer, self.life) = (offer, life) }

  package func messageID(from peer: NodeID) -> MessageID {
    MessageID(sender: Life(peer: peer, number: life), number: 1, index: 0)
  }

  /// The part of the file that it has room for now, if any.
  package var wanted: Range<Int>? {
    guard let position, pending.isEmpty else { return nil }
    let end = min(offer.size, stored + window, position + max(1, window / 2))
    return position < end ? position..<end : nil
  }

  /// The bytes are ignored if the box has changed since they were wanted.
  package func supply(_ bytes: [UInt8], at offset: Int) {
    guard let wanted, offset == wanted.lowerBound else { return }
    pending = bytes.prefix(wanted.count)
    client?.uplink.wantsTurn = true
  }

  override var isPatient: Bool { false }

  override func check(_ rights: Rights) throws(Failure) {
    try rights.checkTransfer(isStream: false)
  }

  func writeChunk() -> Bool {
    guard let uplink = client?.uplink, let start = position, !pending.isEmpty else { return false }
    let count = min(uplink.cut(pending.count), uplink.flow.batch)
    send { id, _ in .chunk(id: id, Array(pending.prefix(count))) }
    (position, pending) = (start + count, pending.dropFirst(count))
    if pending.isEmpty { wakeWaiters() }
    return true
  }

  override func request(as id: Int) {
    super.request(as: id)
    client?.uplink.openShares += 1
    send { .share(id: $0, slot: $1, life: life, offer) }
  }

  override func forgetRequest() {
    if id != nil { client?.uplink.openShares -= 1 }
    (position, pending) = (nil, [])
    super.forgetRequest()
  }

  override func handle(_ answer: StoreAnswer) throws(Failure) {
    if case .finished(_, nil) = answer { stored = offer.size }
    guard case .stored(_, let offset) = answer else { return try super.handle(answer) }
    guard offset <= position ?? offer.size else { throw .violation("more is stored than was sent") }
    (stored, position) = (offset, position ?? offset)
  }
}
