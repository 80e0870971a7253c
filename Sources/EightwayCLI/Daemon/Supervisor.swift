import EightwayLinux
import EightwayPlatform
import EightwayRelay
import Glibc

/// Keeps systemd informed, as sd_notify(3) describes. Without systemd it does nothing.
struct Supervisor {
  private let path = System.environment("NOTIFY_SOCKET")

  /// The watchdog is fed only on an answer from the relay's loop, so a hung loop is restarted.
  func ready(serving relay: Relay) {
    notify("READY=1\nSTATUS=Listening on \(relay.address)")
    guard let period = System.environment("WATCHDOG_USEC").flatMap({ Int($0) }), period > 0,
      System.environment("WATCHDOG_PID").map({ $0 == "\(getpid())" }) ?? true
    else { return }
    Task {
      while await relay.isServing {
        notify("WATCHDOG=1")
        try await Task.sleep(for: .microseconds(period / 3))
      }
    }
  }

  func reloading() {
    notify("RELOADING=1")
  }

  func reloaded() { notify("READY=1") }

  func stopping() { notify("STOPPING=1") }

  private func notify(_ state: String) {
    path.map { BlockingSocket.send(datagram: state, toLocal: $0) }
  }
}
