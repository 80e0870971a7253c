import CEightwayUV
import EightwayPlatform
import EightwayWire

final class UVAlarm: Alarm {
  private let loop: UVLoop
  private var action: (() -> Void)?
  private var timer: Handle<uv_timer_t>?
  private var time = Instant.never
  private var armed = Instant.never
  private var isDue = false

  init(on loop: UVLoop, _ action: @escaping () -> Void) {
    self.loop = loop
    self.action = action
    timer = Handle(owner: self) { uv_timer_init(loop.raw, $0) }
  }

  func ringThisTurn() {
    guard !isDue else { return }
    isDue = true
    loop.ringAtEndOfTurn(self)
  }

  func set(to instant: Instant) {
    time = instant
    // Deadlines mostly recede. Waking early once is cheaper than moving the timer every turn.
    guard instant < armed, let timer else { return }
    armed = instant
    uv_update_time(loop.raw)
    let delay = UInt64(max(0, (instant - loop.now).milliseconds))
    uv_timer_start(timer.raw, { unwrap($0?.pointee.data, as: UVAlarm.self).expire() }, delay, 0)
  }

  func cancel() {
    action = nil
    timer.take()?.close()
  }

  func ring() {
    isDue = false
    action?()
  }

  private func expire() {
    // libuv may read a coarser clock, by which the time has come a little early.
    let wanted = time
    (time, armed) = (.never, .never)
    if loop.now < wanted { set(to: wanted) } else { ringThisTurn() }
  }
}
