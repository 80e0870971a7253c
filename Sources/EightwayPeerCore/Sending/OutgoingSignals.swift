import EightwayWire

/// The signals for one recipient. Giving up on it drops its messages, but its signals are held
/// here and sent again once it moves, so that its streams and files only pause.
struct OutgoingSignals {
  /// How many have gone into the window or been lost: the position of the first that is held.
  private var position = 0
  /// The position after the last that was lost. None before it may be sent again.
  private var lossEnd = 0
  private var held = Queue<[UInt8]>()
  /// It has a new floor, and must be told the position before any other signal.
  private var needsPosition = false

  var heldCount: Int { held.count }
  /// Whether a new signal has to wait behind others.
  var isPending: Bool { needsPosition || !held.isEmpty }

  /// The next that is to go into the window.
  var next: [UInt8]? { needsPosition ? Signal.resume(position: position).bytes : held.first }

  /// For a new signal that has gone into the window.
  mutating func count() { position += 1 }

  /// `next` has gone into the window.
  mutating func advance() {
    guard !exchange(&needsPosition, with: false) else { return }
    held.dequeue()
    position += 1
  }

  mutating func hold(_ signal: [UInt8]) { held.append(signal) }

  /// Takes back the latest that went into the window, which it may not have had.
  mutating func takeBack(_ signals: [[UInt8]]) {
    let signals = signals.suffix(position - lossEnd)
    position -= signals.count
    for signal in signals + exchange(&held, with: Queue()) { held.append(signal) }
  }

  /// The recipient will find that those held are missing.
  mutating func lose() {
    guard !held.isEmpty else { return }
    position += exchange(&held, with: Queue()).count
    (lossEnd, needsPosition) = (position, true)
  }

  mutating func floorChanged() { needsPosition = position > 0 || !held.isEmpty }
}
