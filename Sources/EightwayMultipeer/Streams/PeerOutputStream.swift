import EightwayClient
import Foundation

final class PeerOutputStream: OutputStream {
  private let state = StreamState(ready: .hasSpaceAvailable)
  private let delegateBox = DelegateBox<any StreamDelegate>()

  init(_ target: OutgoingStream) {
    super.init(toMemory: ())
    state.stream = self
    Task { [state] in
      do {
        while true {
          await state.wait { !$0.buffer.isEmpty || $0.status == .closed }
          let bytes = state.change { exchange(&$0.buffer, with: Data()) }
          guard !bytes.isEmpty else { return try target.close() }
          try await target.write(bytes)
        }
      } catch {
        state.change { ($0.buffer, $0.isOver, $0.error) = (Data(), true, MCError(from: error)) }
      }
    }
  }

  required init(toMemory: ()) { super.init(toMemory: ()) }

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
    state.schedule(in: nil, forMode: mode)
  }

  override func write(_ buffer: UnsafePointer<UInt8>, maxLength: Int) -> Int {
    state.change(once: { $0.buffer.count < StreamState.capacity || $0.status != .open }) { values in
      guard values.status == .open, !values.isOver else { return -1 }
      values.buffer.append(buffer, count: max(0, maxLength))
      values.hasToldReady = false
      return max(0, maxLength)
    }
  }
}
