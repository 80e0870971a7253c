extension RandomAccessCollection where Index == Int {
  /// The first place at which `isReached` holds, or the end. It must hold from there on.
  @inlinable package func firstIndex(ofSorted isReached: (Element) -> Bool) -> Int {
    var (low, high) = (startIndex, endIndex)
    while low < high {
      let middle = low + (high - low) / 2
      if isReached(self[middle]) { high = middle } else { low = middle + 1 }
    }
    return low
  }
}
