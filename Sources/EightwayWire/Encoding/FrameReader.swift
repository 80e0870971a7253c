/// The frames of one direction of a connection.
package protocol Frame: Sendable {
  /// Returns nil for a type that this version does not know. Unread trailing fields are ignored.
  static func decode(type: UInt8, from reader: inout ByteReader) throws(Failure) -> Self?

  func encode(to outbox: inout Outbox)
}

/// Cuts a byte stream into frames. Whole frames are decoded where they lie; only one that spans
/// reads is copied, and its buffer grows with what has come, not with what was announced.
package struct FrameReader: Sendable {
  private var partial: [UInt8] = []

  /// The announced size of the frame that is being gathered, or 0.
  package private(set) var pendingSize = 0
  private var isNewFrame = false

  package init() {}

  /// How much of that frame has come.
  package var gatheredSize: Int { partial.count }

  /// Takes the memory for all of that frame at once, which spares copying it as it grows.
  package mutating func makeRoom(from pool: BufferPool) {
    guard pendingSize > partial.capacity else { return }
    let start = exchange(&partial, with: pool.take(pendingSize))
    partial += start
    pool.give(start)
  }

  /// Whether it has begun to gather a frame since this was last asked.
  package mutating func takeIsNewFrame() -> Bool { exchange(&isNewFrame, with: false) }

  /// The next known frame, or nil once `input` is used up.
  package mutating func next<Kind: Frame>(
    _ kind: Kind.Type, from input: inout ByteReader, limit: Int
  ) throws(Failure) -> Kind? {
    try read(kind, from: &input, limit: limit)
  }

  /// Every known frame that `bytes` completes.
  package mutating func all<Kind: Frame>(_ kind: Kind.Type, in bytes: [UInt8]) throws(Failure)
    -> [Kind]
  {
    try readAll(kind, in: bytes)
  }

  // Another module cannot specialize those, so the frames of the fast path have their own.

  package mutating func next(_ kind: PeerFrame.Type, from input: inout ByteReader, limit: Int)
    throws(Failure) -> PeerFrame?
  {
    try read(kind, from: &input, limit: limit)
  }

  package mutating func next(_ kind: RelayFrame.Type, from input: inout ByteReader, limit: Int)
    throws(Failure) -> RelayFrame?
  {
    try read(kind, from: &input, limit: limit)
  }

  package mutating func next(_ kind: LinkFrame.Type, from input: inout ByteReader, limit: Int)
    throws(Failure) -> LinkFrame?
  {
    try read(kind, from: &input, limit: limit)
  }

  package mutating func all(_ kind: ChannelFrame.Type, in bytes: [UInt8]) throws(Failure)
    -> [ChannelFrame]
  {
    try readAll(kind, in: bytes)
  }

  private mutating func read<Kind: Frame>(
    _ kind: Kind.Type, from input: inout ByteReader, limit: Int
  ) throws(Failure) -> Kind? {
    while input.remaining > 0 {
      if partial.isEmpty, input.remaining >= 4 {
        var ahead = input
        let length = try Self.length(ahead.take(4), limit: limit)
        if length <= ahead.remaining {
          let body = try ahead.take(length)
          input = ahead
          if let frame = try Self.decode(kind, ByteReader(body, like: input)) { return frame }
          continue
        }
      }
      if let frame = try gather(kind, from: &input, limit: limit) { return frame }
    }
    return nil
  }

  private mutating func readAll<Kind: Frame>(_ kind: Kind.Type, in bytes: [UInt8]) throws(Failure)
    -> [Kind]
  {
    try bytes.withUnsafeBufferPointer { bytes throws(Failure) in
      var (input, frames) = (ByteReader(UnsafeRawBufferPointer(bytes)), [Kind]())
      while let frame = try read(kind, from: &input, limit: Limits.frameBytes) {
        frames.append(frame)
      }
      return frames
    }
  }

  private mutating func gather<Kind: Frame>(
    _ kind: Kind.Type, from input: inout ByteReader, limit: Int
  ) throws(Failure) -> Kind? {
    let pool = input.pool?.takeUnretainedValue()
    if partial.isEmpty, let pool { partial = pool.take(4) }
    if partial.count < 4 { partial += input.take(atMost: 4 - partial.count) }
    guard partial.count >= 4 else { return nil }
    let total = try 4 + Self.length(partial.prefix(4), limit: limit)
    let piece = input.take(atMost: total - partial.count)
    if let pool, partial.count <= 4, 4 + piece.count > partial.capacity {
      let start = exchange(&partial, with: pool.take(4 + piece.count))
      partial += start
      pool.give(start)
    }
    partial += piece
    if pendingSize == 0 { (pendingSize, isNewFrame) = (total, true) }
    guard partial.count == total else { return nil }
    defer {
      pool?.give(partial)
      (partial, pendingSize) = ([], 0)
    }
    return try partial.withUnsafeBufferPointer { whole throws(Failure) in
      try Self.decode(
        kind,
        ByteReader(UnsafeRawBufferPointer(UnsafeBufferPointer(rebasing: whole[4...])), like: input))
    }
  }

  private static func length(_ prefix: some Sequence<UInt8>, limit: Int) throws(Failure) -> Int {
    let length = prefix.reduce(0) { $0 << 8 | Int($1) }
    guard (1...limit).contains(length) else {
      throw withUnsafeBytes(of: UInt32(length).bigEndian, Failure.init(wrongProtocol:))
        ?? .violation("a frame of \(length) bytes is outside the limit of 1 to \(limit)")
    }
    return length
  }

  private static func decode<Kind: Frame>(
    _ kind: Kind.Type, _ body: ByteReader
  ) throws(Failure) -> Kind? {
    var reader = body
    do {
      return try Kind.decode(type: reader.byte(), from: &reader)
    } catch {
      throw .violation(error.message)
    }
  }
}
