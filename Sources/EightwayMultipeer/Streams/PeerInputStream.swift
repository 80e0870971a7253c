import EightwayClient
import Foundation

final class PeerInputStream: InputStream {
  private let state = StreamState(ready: .hasBytesAvailable)
  private let delegateBox = DelegateBox<any StreamDelegate>()
  private let pump: Task<Void, Never>

  init(_ source: IncomingStream) {
    pump = Task { [state] in
      do {
        for try await bytes in source {
          state.change { $0.buffer.append(bytes) }
          await state.wait { $0.buffer.count < StreamState.capacity || $0.status == .closed }
        }
        state.change { $0.isOver = true }
      } catch { state.change { ($0.isOver, $0.error) = (true, MCError(from: error)) } }
    }
    super.init(data: Data())
    state.stream = self
  }

  deinit {
    pump.cancel()
    state.change { $0.status = .closed }
  }

  override var hasBytesAvailable: Bool { state.read(state.isReady) }

  override var streamStatus: Status { state.status }
  override var streamError: (any Error)? { state.read { $0.error } }
  override var delegate: (any StreamDelegate)? {
    get { delegateBox.value }
    set { delegateBox.value = newValue }
  }

  override func open() { state.open() }
  override func close() {
    pump.cancel()
    state.close()
  }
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

  override func read(_ buffer: UnsafeMutablePointer<UInt8>, maxLength: Int) -> Int {
    state.change(once: \.mayRead) { values in
      guard values.status == .open, !values.buffer.isEmpty || values.error == nil else { return -1 }
      let count = min(max(0, maxLength), values.buffer.count)
      values.buffer.copyBytes(to: buffer, count: count)
      // A slice would keep all that has been read, so it is copied once most of that is.
      values.buffer = values.buffer.dropFirst(count)
      if values.buffer.startIndex > values.buffer.count {
        values.buffer = values.buffer.withUnsafeBytes { Data($0) }
      }
      values.hasToldReady = false
      return count
    }
  }

  override func getBuffer(
    _ buffer: UnsafeMutablePointer<UnsafeMutablePointer<UInt8>?>, length: UnsafeMutablePointer<Int>
  ) -> Bool { false }
}
