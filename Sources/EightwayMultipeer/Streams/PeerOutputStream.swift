import EightwayClient
import Foundation

final class PeerOutputStream: OutputStream {
  let state = StreamState(ready: .hasSpaceAvailable)
  private let delegateBox = DelegateBox<any StreamDelegate>()

  init() {
    super.init(toMemory: ())
    state.stream = self
  }

  #if !canImport(Darwin)
    required init(toMemory: ()) { super.init(toMemory: ()) }
  #endif

  deinit { state.change { $0.status = .closed } }

  override var hasSpaceAvailable: Bool { state.read(state.isReady) }

  override var streamStatus: Status { state.status }
  override var streamError: (any Error)? { state.read { $0.error } }
  override var delegate: (any StreamDelegate)? {
    get { delegateBox.value }
    set { delegateBox.value = newValue }
  }

  override func open() { state.open() }
  override func close() { state.close() }
  override func schedule(in loop: RunLoop, forMode mode: RunLoop.Mode) {
    state.schedule(in: loop, forMode: mode)
  }
  override func remove(from loop: RunLoop, forMode mode: RunLoop.Mode) {
    state.remove(from: loop)
  }

  #if canImport(Darwin)
    override func property(forKey key: PropertyKey) -> Any? { nil }
    override func setProperty(_ property: Any?, forKey key: PropertyKey) -> Bool { false }
  #endif

  override func write(_ buffer: UnsafePointer<UInt8>, maxLength: Int) -> Int {
    state.change(once: \.mayWrite) { values in
      guard values.status == .open, !values.isOver else { return -1 }
      values.buffer.append(buffer, count: max(0, maxLength))
      values.hasToldReady = false
      return max(0, maxLength)
    }
  }
}

extension StreamState {
  /// Passes on what is written, until the stream is closed or fails.
  func pump(to target: OutgoingStream) async {
    do {
      while true {
        await wait { !$0.buffer.isEmpty || $0.status == .closed || $0.isOver }
        let (bytes, isOver) = change { (exchange(&$0.buffer, with: Data()), $0.isOver) }
        guard !bytes.isEmpty else { return isOver ? target.cancel() : try target.close() }
        try await target.write(bytes)
      }
    } catch { change { ($0.buffer, $0.isOver, $0.error) = (Data(), true, MCError(from: error)) } }
  }
}
