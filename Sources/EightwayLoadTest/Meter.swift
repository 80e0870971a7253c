/// The measurements that all participants add to.
final class Meter {
  let codec: TestMessageCodec
  var isSending = false
  /// Messages that were due before this belong to the warm-up.
  var countsFrom = Int.max
  var joining = 0
  var introductions = 0
  /// Rises with each send and arrival.
  var activity = 0
  var onArrival: (() -> Void)?
  var onPause: (() -> Void)?
  var joins = Histogram()
  var outages = Histogram()
  private(set) var latency = Histogram()
  private(set) var failures = 0
  private(set) var firstFailure: String?
  private var recent = Histogram()
  /// Messages that come together mostly have one latency, and are recorded together.
  private var run = (latency: 0, count: 0)

  init(size: Int) { codec = TestMessageCodec(size: size) }

  func arrived(due: Int, at now: Int) {
    activity += 1
    if now - due != run.latency {
      endRun()
      run.latency = now - due
      onArrival?()
    }
    if due >= countsFrom { run.count += 1 }
  }

  /// The latencies since this was last called.
  func takeRecent() -> Histogram {
    endRun()
    latency.add(recent)
    return exchange(&recent, with: Histogram())
  }

  func fail(_ cause: String) {
    failures += 1
    firstFailure = firstFailure ?? cause
  }

  private func endRun() {
    if run.count > 0 { recent.record(run.latency, times: exchange(&run.count, with: 0)) }
  }
}
