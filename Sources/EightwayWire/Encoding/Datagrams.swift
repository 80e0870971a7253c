/// Packs one turn's frames into as few datagrams as will hold them.
package struct Datagrams {
  /// The most that `send` and `deliver` take besides their batch and their audience's refs.
  private static let headerBytes = 32

  private var full: [Outbox] = []
  private var last = Outbox()

  package init() {}

  package var count: Int { full.count }
  package var isEmpty: Bool { last.isEmpty }

  /// Whether a frame with that many bytes in its body fits a datagram.
  package static func fits(size: Int) -> Bool { size + headerBytes <= Limits.datagramBytes }

  /// Returns false if it does not fit.
  package mutating func append(size: Int, _ encode: (inout Outbox) -> Void) -> Bool {
    guard Self.fits(size: size) else { return false }
    if last.count + size + Self.headerBytes > Limits.datagramBytes {
      full.append(exchange(&last, with: Outbox()))
    }
    encode(&last)
    return true
  }

  /// Each write to `transport` is one datagram.
  package mutating func write(to transport: any Transport) {
    for index in full.indices { transport.write(&full[index]) }
    full.removeAll()
    if !last.isEmpty { transport.write(&last) }
  }
}
