/// Which of the holders of one account's memory goes next: the largest, but for one that is spared.
struct EvictionOrder<Holder> {
  /// At most one `isSpared`. It has a large batch under way, and stays so that some batch gets through.
  typealias Holding = (holder: Holder, bytes: Int, isSpared: Bool)

  private var spared: Holding?
  private var others: [Holding]

  init(_ all: [Holding]) {
    spared = all.first(where: \.isSpared)
    others = all.filter { !$0.isSpared }.sorted { $0.bytes < $1.bytes }
  }

  /// The account holds `used` bytes, and the relay is `excess` bytes over its limit.
  mutating func next(of used: Int, toFree excess: Int) -> Holder? {
    // Sparing it is no use if all the others together could not make room.
    if let bytes = spared?.bytes, used - bytes < excess { return spared.take()?.holder }
    return others.popLast()?.holder
  }
}
