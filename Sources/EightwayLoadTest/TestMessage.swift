import EightwayWire
import Glibc

/// A test message: `sender:u32 number:u32 due:u64`, then bytes that depend on the number.
struct TestMessage {
  static let headerBytes = 16

  let sender: Int
  let number: Int
  /// When it should have been sent, in nanoseconds.
  let due: Int
}

/// Writes and checks the messages of one size.
final class TestMessageCodec {
  private let pattern: UnsafeMutableRawPointer
  private let buffer: UnsafeMutableRawPointer
  private let size: Int

  init(size: Int) {
    self.size = size
    pattern = .allocate(byteCount: size + 256, alignment: 16)
    buffer = .allocate(byteCount: size, alignment: 16)
    var random = SystemRandomNumberGenerator()
    let noise = random.bytes(251)
    for index in 0..<size + 256 {
      pattern.storeBytes(of: noise[index % 251], toByteOffset: index, as: UInt8.self)
    }
  }

  deinit {
    pattern.deallocate()
    buffer.deallocate()
  }

  /// The bytes last until the next call.
  func write(_ testMessage: TestMessage) -> UnsafeRawBufferPointer {
    let header = (
      UInt32(testMessage.sender), UInt32(truncatingIfNeeded: testMessage.number),
      Int64(testMessage.due)
    )
    buffer.storeBytes(of: header, as: (UInt32, UInt32, Int64).self)
    (buffer + TestMessage.headerBytes).copyMemory(
      from: pattern + (testMessage.number & 255), byteCount: size - TestMessage.headerBytes)
    return UnsafeRawBufferPointer(start: buffer, count: size)
  }

  /// Nil if it is damaged. Its number has only the lowest 32 bits.
  func read(_ bytes: UnsafeRawBufferPointer) -> TestMessage? {
    guard bytes.count == size, let start = bytes.baseAddress else { return nil }
    let (sender, number, due) = start.loadUnaligned(as: (UInt32, UInt32, Int64).self)
    guard due >= 0,
      memcmp(
        start + TestMessage.headerBytes, pattern + Int(number & 255), size - TestMessage.headerBytes
      )
        == 0
    else { return nil }
    return TestMessage(sender: Int(sender), number: Int(number), due: Int(due))
  }
}
