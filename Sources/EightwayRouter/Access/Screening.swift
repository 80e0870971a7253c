import EightwayWire

/// What rights make of a batch. Every batch from a peer passes here, by whatever route it came.
extension Rights {
  /// `substitute` is what goes on in its place, if anything.
  struct Verdict {
    let failure: Failure
    let count: Int
    var substitute: Batch?
  }

  /// Nil if it may go as it is.
  func screen(_ batch: Batch, to audience: Audience, note: Note?, in session: Label) -> Verdict? {
    do throws(Failure) {
      guard batch.kind == .signals else {
        // Only the store sees a receipt, and that takes none with anything in it.
        if note?.kind != .receipt || audience != .listed([]) { try checkSending(on: batch.topic) }
        return nil
      }
      // With a topic they would cross the bridges that carry it.
      guard batch.topic == .none else { throw refusal("send signals with a topic") }
    } catch { return Verdict(failure: error, count: max(1, batch.count)) }
    return screen(signals: batch, in: session)
  }

  /// Each is replaced and not dropped, since both ends count them.
  private func screen(signals batch: Batch, in session: Label) -> Verdict? {
    var (allowed, count, offset) = (Batch(topic: .none, kind: .signals), 0, batch.start)
    while offset < batch.bytes.count {
      let message = batch.message(at: offset)
      let substitute = message.isEmpty ? nil : substitute(for: Signal(message), in: session)
      (substitute?[...] ?? message).withUnsafeBytes { allowed.append($0) }
      (count, offset) = (count + (substitute == nil ? 0 : 1), message.endIndex)
      // An `abort` is longer than the least that it can stand for, which no real client sends in bulk.
      guard allowed.bytes.count <= min(offset + min(offset + 128, 1024), Limits.batchBytes)
      else { return Verdict(failure: refusal("send those signals"), count: batch.count) }
    }
    return count == 0
      ? nil : Verdict(failure: refusal("send that"), count: count, substitute: allowed)
  }

  private func substitute(for signal: Signal?, in session: Label) -> [UInt8]? {
    func abort(_ id: Int, isStream: Bool) -> [UInt8]? {
      (try? checkTransfer(isStream: isStream)) == nil
        ? Signal.abort(id: id, Failure(.forbidden, "")).bytes : nil
    }
    switch signal {
    case .open(let id, let size, _): return abort(id, isStream: size == nil)
    case .data(let id, _), .end(let id, _): return abort(id, isStream: false)
    case .invite where !mayMeetPrivately || isMuted: return []
    case .invite(let id, let life, let timeout, let context):
      // One who only listens may not say anything in that either.
      guard !context.isEmpty, topics == .topics([]) else { return nil }
      return Signal.invite(id: id, life: life, timeout: timeout, context: []).bytes
    // It would take its sender off a moderator's roster, while the others went on hearing it.
    case .refuse: return session.isReserved || mayModerate ? nil : []
    // An app may show their text.
    case .abort(let id, _) where isMuted:
      return Signal.abort(id: id, Failure(.forbidden, "")).bytes
    case .reject(let id, _) where isMuted:
      return Signal.reject(id: id, Failure(.declined, "")).bytes
    case .decline(let id, _) where isMuted:
      return Signal.decline(id: id, Failure(.declined, "")).bytes
    case .abort, .reject, .decline, .credit, .done, .resume: return nil
    case nil: return []
    }
  }
}
