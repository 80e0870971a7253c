import Glibc

/// Runs `body` on a new thread that takes no signals. So a write to a closed socket fails with an
/// error instead of killing the app, whatever the app does about SIGPIPE.
package func startThread(_ body: @escaping @Sendable () -> Void) {
  final class Box {
    let body: () -> Void
    init(_ body: @escaping () -> Void) { self.body = body }
  }

  var (blocked, before) = (sigset_t(), sigset_t())
  sigfillset(&blocked)
  for crash in [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT] { sigdelset(&blocked, crash) }
  pthread_sigmask(SIG_SETMASK, &blocked, &before)
  defer { pthread_sigmask(SIG_SETMASK, &before, nil) }

  var thread = pthread_t()
  let status = pthread_create(
    &thread, nil,
    { box in
      Unmanaged<Box>.fromOpaque(box!).takeRetainedValue().body()
      return nil
    }, Unmanaged.passRetained(Box(body)).toOpaque())
  precondition(status == 0, "cannot start a thread: \(String(cString: strerror(status)))")
  pthread_detach(thread)
}

/// The object that was given to a C library as a callback's context.
func unwrap<Object: AnyObject>(_ context: UnsafeMutableRawPointer?, as type: Object.Type) -> Object
{
  Unmanaged<Object>.fromOpaque(context!).takeUnretainedValue()
}
