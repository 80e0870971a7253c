/// Whom a batch is for, among the peers that its sender tracks.
package enum Audience: Hashable, Sendable {
  case everyone
  /// The numbers that the sender gave those peers in `track`, ascending.
  case listed([Int])

  package var listedCount: Int {
    if case .listed(let refs) = self { refs.count } else { 0 }
  }

  package func includes(_ ref: Int) -> Bool {
    guard case .listed(let refs) = self else { return true }
    var range = refs.indices
    while !range.isEmpty {
      let middle = range.lowerBound + range.count / 2
      if refs[middle] == ref { return true }
      range = refs[middle] < ref ? middle + 1..<range.upperBound : range.lowerBound..<middle
    }
    return false
  }

  /// `listed:bool`, and if so `count:uint ref:uint*`
  init(from reader: inout ByteReader) throws(Failure) {
    guard try reader.flag() else {
      self = .everyone
      return
    }
    let refs = try reader.list(upTo: Limits.rosterEntries) { reader throws(Failure) in
      try reader.integer(upTo: Limits.rosterEntries - 1)
    }
    guard zip(refs, refs.dropFirst()).allSatisfy(<) else {
      throw .violation("an audience is not in ascending order")
    }
    self = .listed(refs)
  }

  func encode(to bytes: inout [UInt8]) {
    guard case .listed(let refs) = self else { return bytes.append(flag: false) }
    bytes.append(flag: true)
    bytes.append(integer: refs.count)
    for ref in refs { bytes.append(integer: ref) }
  }
}
