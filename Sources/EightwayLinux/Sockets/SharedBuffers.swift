import EightwayPlatform

/// The working memory of every socket on one loop. Each use ends before the next begins, so an
/// idle connection owns none.
final class SharedBuffers {
  /// The most plaintext in one TLS record.
  static let recordSize = 16_384

  let cipherIn = SharedBuffers.allocate(256 << 10)
  let plainIn = SharedBuffers.allocate(256 << 10)
  let record = SharedBuffers.allocate(recordSize)
  let cipherOut = SharedBuffers.allocate(384 << 10)

  /// How many sessions keep OpenSSL's two record buffers between uses, and how many may.
  let keepers = Locked(0)
  var mostKeepers = Int.max

  private static func allocate(_ count: Int) -> UnsafeMutableRawBufferPointer {
    .allocate(byteCount: count, alignment: 64)
  }
}
