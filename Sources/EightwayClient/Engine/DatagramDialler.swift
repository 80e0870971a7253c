import EightwayPlatform
import EightwayWire

/// Opens DTLS beside one connection, and tries again now and then while that fails.
final class DatagramDialler {
  private static let retry = Interval.seconds(11)

  var onOpen: (any Socket) -> Void = { _ in }
  var onDatagram: (UnsafeRawBufferPointer) -> Void = { _ in }

  private let connection: any Socket
  private let binding: [UInt8]
  private var socket: (any Socket)?
  private var nextTry = Instant.zero

  init(beside connection: any Socket, presenting certificate: CertificateSummary) {
    (self.connection, binding) = (connection, certificate.binding)
  }

  func dialIfDue(now: Instant) {
    guard now >= nextTry else { return }
    nextTry = now + Self.retry
    close()
    socket = connection.openDatagrams()
    socket?.handler = { [unowned self] event in
      switch event {
      // The connection has proved this certificate, so nobody else can be at the other end.
      case .secured(let certificate):
        if certificate.binding == binding { socket.map(onOpen) } else { close() }
      case .received(let bytes): onDatagram(bytes)
      case .closed, .drained: break
      }
    }
  }

  func close() { socket.take()?.close() }
}
