import EightwayLoadTest
import EightwayPlatform
import EightwayWire

/// Just enough of another broker's protocol to publish and subscribe.
protocol Dialect {
  var participant: Participant { get }
  var greeting: [UInt8] { get }
  /// What goes before and after each message.
  var header: [UInt8] { get }
  var trailer: [UInt8] { get }
  /// Handles the whole packets in `bytes`, and returns how many bytes those took.
  func parse(_ bytes: UnsafeRawBufferPointer, at now: Int, answering outbox: inout [UInt8]) -> Int
}

final class RivalPeer<Spoken: Dialect>: LoadPeer {
  private let dialect: Spoken
  private var socket: any Socket
  private var outbox = Outbox()
  private var partial: [UInt8] = []

  init(_ dialect: Spoken, over socket: any Socket, usesDatagrams: Bool = false) {
    (self.dialect, self.socket) = (dialect, socket)
    listen(turningToDatagrams: usesDatagrams)
  }

  private func listen(turningToDatagrams: Bool) {
    socket.handler = { [self] event in
      switch event {
      case .secured where turningToDatagrams:
        exchange(&socket, with: socket.openDatagrams() ?? socket).close()
        listen(turningToDatagrams: false)
      case .secured: append(dialect.greeting)
      case .received(let bytes): receive(bytes)
      case .closed(let failure): dialect.participant.failed(failure.message)
      case .drained: break
      }
      write()
    }
  }

  func send(_ message: UnsafeRawBufferPointer) -> Bool {
    append(dialect.header)
    outbox.append(message)
    append(dialect.trailer)
    return true
  }

  func write() { if !outbox.isEmpty { socket.write(&outbox) } }
  func drop() { socket.close() }

  func leave() {
    socket.close()
    dialect.participant.left()
  }

  private func append(_ bytes: [UInt8]) { bytes.withUnsafeBytes { outbox.append($0) } }

  private func receive(_ bytes: UnsafeRawBufferPointer) {
    var answers: [UInt8] = []
    let now = System.nanoseconds
    partial.parse(bytes) { dialect.parse($0, at: now, answering: &answers) }
    if !answers.isEmpty { append(answers) }
  }
}

extension [UInt8] {
  /// Gives `body` what is left over here and then `bytes`, and keeps what it says it has not used.
  mutating func parse(_ bytes: UnsafeRawBufferPointer, with body: (UnsafeRawBufferPointer) -> Int) {
    guard !isEmpty else {
      self += UnsafeRawBufferPointer(rebasing: bytes[body(bytes)...])
      return
    }
    self += bytes
    removeFirst(withUnsafeBytes(body))
  }
}
