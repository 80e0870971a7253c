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
    let place = refs.firstIndex(ofSorted: { $0 >= ref })
    return place < refs.count && refs[place] == ref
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
