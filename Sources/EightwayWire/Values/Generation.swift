/// A life's place among those of one peer, by the peer's own count. Relays that are out of touch
/// cannot tell which of two lives came later, but the peer that began both can.
///
/// Field 64 of a record: `lineage:u64 number:uint`
package struct Generation: Hashable, Sendable {
  fileprivate static let tag = RecordFields.firstPeerTag

  /// Random, since a process that starts again with the same identity counts from 1 again.
  package let lineage: UInt64
  package let number: Int

  package init(lineage: UInt64, number: Int = 0) { (self.lineage, self.number) = (lineage, number) }

  /// Counts a join, and returns the generation of its life.
  package mutating func next() -> Generation {
    self = Generation(lineage: lineage, number: number + 1)
    return self
  }
}

extension RecordFields {
  /// Nil if it is absent or malformed.
  package var generation: Generation? {
    get {
      try? self[Generation.tag]?.withUnsafeBytes { bytes in
        var reader = ByteReader(bytes)
        return try Generation(lineage: reader.fixed64(), number: reader.integer())
      }
    }
    set {
      self[Generation.tag] = newValue.map { generation in
        var bytes: [UInt8] = []
        bytes.append(fixed64: generation.lineage)
        bytes.append(integer: generation.number)
        return bytes
      }
    }
  }
}

extension MemberRecord {
  /// Whether its peer says that it began this life before `other`.
  package func precedes(_ other: MemberRecord) -> Bool {
    guard let ours = fields.generation, let theirs = other.fields.generation else { return false }
    return ours.lineage == theirs.lineage && ours.number < theirs.number
  }
}
