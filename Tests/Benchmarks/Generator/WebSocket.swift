import EightwayPlatform
import EightwayWire

/// Just enough of RFC 6455 for either end of a benchmark. Each write is one binary message.
final class WebSocket: Socket {
  private static let key = "dGhlIHNhbXBsZSBub25jZQ=="
  private static let mask: [UInt8] = [0x37, 0xFA, 0x21, 0x3D]

  var handler: ((SocketEvent) -> Void)?
  private let socket: any Socket
  private let isDialling: Bool
  private var certificate: CertificateSummary?
  private var isOpen = false
  private var input: [UInt8] = []
  private var message: [UInt8] = []
  private var output = Outbox()

  /// With no `host` it is the listening end, which answers only the key above.
  init(over socket: any Socket, dialling host: String?) {
    (self.socket, isDialling) = (socket, host != nil)
    socket.handler = { [self] event in
      switch event {
      case .secured(let summary):
        certificate = summary
        guard let host else { return }
        upgrade(
          "GET /ws HTTP/1.1\r\nHost: \(host)\r\nSec-WebSocket-Key: \(Self.key)\r\n"
            + "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: eightway")
      case .received(let bytes): receive(bytes)
      case .drained, .closed: handler?(event)
      }
    }
  }

  var backlog: Int { socket.backlog }
  var remoteAddress: String { socket.remoteAddress }

  func openDatagrams() -> (any Socket)? { nil }
  func close() { socket.close() }

  func write(_ outbox: inout Outbox) {
    let (count, maskBit) = (outbox.count, UInt8(isDialling ? 0x80 : 0))
    let lengthBytes = count < 126 ? 0 : count < 65_536 ? 2 : 8
    message.removeAll(keepingCapacity: true)
    message.append(0x82)
    message.append(maskBit | UInt8(count < 126 ? count : count < 65_536 ? 126 : 127))
    withUnsafeBytes(of: count.bigEndian) { message += $0.suffix(lengthBytes) }
    if isDialling { message += Self.mask }
    outbox.drain { message += $0 }
    message.withUnsafeMutableBytes {
      if isDialling { Self.flip(.init(rebasing: $0.suffix(count))) }
      output.append(UnsafeRawBufferPointer($0))
    }
    socket.write(&output)
  }

  private func upgrade(_ head: String) {
    Array("\(head)\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n".utf8).withUnsafeBytes {
      output.append($0)
    }
    socket.write(&output)
  }

  private func receive(_ bytes: UnsafeRawBufferPointer) {
    input += bytes
    if !isOpen, let end = input.firstRange(of: "\r\n\r\n".utf8)?.upperBound, let certificate {
      input.removeFirst(end)
      isOpen = true
      if !isDialling {
        upgrade("HTTP/1.1 101 OK\r\nSec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=")
      }
      handler?(.secured(certificate))
    }
    if isOpen { input.removeFirst(input.withUnsafeMutableBytes(readMessages)) }
  }

  /// Returns how many bytes the whole ones took.
  private func readMessages(in bytes: UnsafeMutableRawBufferPointer) -> Int {
    var done = 0
    while done + 2 <= bytes.count {
      let short = Int(bytes[done + 1] & 127)
      let lengthEnd = done + 2 + (short < 126 ? 0 : short == 126 ? 2 : 8)
      let start = lengthEnd + (isDialling ? 0 : Self.mask.count)
      guard start <= bytes.count else { break }
      let count = short < 126 ? short : bytes[done + 2..<lengthEnd].reduce(0) { $0 << 8 | Int($1) }
      guard start + count <= bytes.count else { break }
      let payload = UnsafeMutableRawBufferPointer(rebasing: bytes[start..<start + count])
      if !isDialling { Self.flip(payload) }
      if bytes[done] & 8 == 0 { handler?(.received(UnsafeRawBufferPointer(payload))) }
      done = start + count
    }
    return done
  }

  private static func flip(_ bytes: UnsafeMutableRawBufferPointer) {
    mask.withUnsafeBytes { mask in for index in bytes.indices { bytes[index] ^= mask[index & 3] } }
  }
}
