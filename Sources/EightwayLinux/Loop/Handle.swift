import CEightwayUV
import EightwayWire

/// A libuv handle. It keeps its owner alive until libuv has finished closing it.
struct Handle<Raw> {
  let raw = UnsafeMutablePointer<Raw>.allocate(capacity: 1)

  /// `initialize` is the matching `uv_*_init`.
  init(owner: AnyObject, _ initialize: (UnsafeMutablePointer<Raw>) -> Int32) {
    let status = initialize(raw)
    precondition(status == 0, "cannot make a libuv handle: \(describe(status))")
    base.pointee.data = Unmanaged.passRetained(owner).toOpaque()
  }

  private var base: UnsafeMutablePointer<uv_handle_t> {
    UnsafeMutableRawPointer(raw).assumingMemoryBound(to: uv_handle_t.self)
  }

  func setOwner(_ owner: AnyObject) {
    let previous = Unmanaged<AnyObject>.fromOpaque(base.pointee.data)
    base.pointee.data = Unmanaged.passRetained(owner).toOpaque()
    previous.release()
  }

  func fileDescriptor(_ file: inout Int32) -> Bool { uv_fileno(base, &file) == 0 }

  func close() { uv_close(base, freeHandle) }
}

extension Handle<uv_tcp_t> {
  var stream: UnsafeMutablePointer<uv_stream_t> {
    UnsafeMutableRawPointer(raw).assumingMemoryBound(to: uv_stream_t.self)
  }
}

private func freeHandle(_ handle: UnsafeMutablePointer<uv_handle_t>?) {
  guard let handle else { return }
  Unmanaged<AnyObject>.fromOpaque(handle.pointee.data).release()
  handle.deallocate()
}

func describe(_ status: Int32) -> String { String(cString: uv_strerror(status)) }
