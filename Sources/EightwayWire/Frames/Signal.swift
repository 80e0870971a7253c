/// What clients say to each other, as the messages of a batch of kind 1: a type byte, then the
/// fields. Relays know nothing of them. The side that opens or invites picks the `id`.
package enum Signal: Hashable, Sendable {
  /// 1. `life` is the number of the inviter's life in its private session.
  case invite(id: Int, life: UInt64, timeout: Interval, context: [UInt8])
  /// 2
  case decline(id: Int, Failure)
  /// 3. The sender's app will have nothing to do with the recipient.
  case refuse
  /// 4. `size` is one more than a file's size, or 0 for a stream.
  case open(id: Int, size: Int?, name: String)
  /// 5. The bytes run to the end of the message.
  case data(id: Int, ArraySlice<UInt8>)
  /// 6. A file's SHA-256, or nothing for a stream.
  case end(id: Int, digest: [UInt8])
  /// 7. From the writer.
  case abort(id: Int, Failure)
  /// 8. How many bytes have come, and how many in all may be sent.
  case credit(id: Int, received: Int, limit: Int)
  /// 9. The file is whole and stored.
  case done(id: Int)
  /// 10. From the reader.
  case reject(id: Int, Failure)
  /// 11. How many other signals to this recipient precede the next one. It follows a new floor.
  case resume(position: Int)

  /// Nil for one that is malformed or of a later version.
  package init?(_ message: ArraySlice<UInt8>) {
    let decoded = try? message.withUnsafeBytes { bytes -> Signal? in
      var r = ByteReader(bytes)
      return switch try r.byte() {
      case 1:
        try .invite(
          id: r.integer(), life: r.fixed64(),
          timeout: .milliseconds(r.integer(upTo: Int(Terms.longestGrace.milliseconds))),
          context: r.data(upTo: Limits.labelBytes))
      case 2: try .decline(id: r.integer(), r.failure())
      case 3: .refuse
      case 4:
        try .open(
          id: r.integer(), size: { $0 > 0 ? $0 - 1 : nil }(r.integer()),
          name: r.text(upTo: Limits.labelBytes))
      case 5: try .data(id: r.integer(), message.suffix(r.remaining))
      case 6: try .end(id: r.integer(), digest: r.data(upTo: 32))
      case 7: try .abort(id: r.integer(), r.failure())
      case 8: try .credit(id: r.integer(), received: r.integer(), limit: r.integer())
      case 9: try .done(id: r.integer())
      case 10: try .reject(id: r.integer(), r.failure())
      case 11: try .resume(position: r.integer())
      default: nil
      }
    }
    guard let decoded else { return nil }
    self = decoded
  }

  package var bytes: [UInt8] {
    var out: [UInt8] = []
    func start(_ type: UInt8, _ numbers: Int...) {
      out.append(type)
      for number in numbers { out.append(integer: number) }
    }
    switch self {
    case .invite(let id, let life, let timeout, let context):
      start(1, id)
      out.append(fixed64: life)
      out.append(integer: Int(timeout.milliseconds))
      out.append(data: context)
    case .decline(let id, let failure):
      start(2, id)
      out.append(failure: failure)
    case .refuse: start(3)
    case .open(let id, let size, let name):
      start(4, id, size.map { $0 + 1 } ?? 0)
      out.append(text: name)
    case .data(let id, let bytes):
      start(5, id)
      out += bytes
    case .end(let id, let digest):
      start(6, id)
      out.append(data: digest)
    case .abort(let id, let failure):
      start(7, id)
      out.append(failure: failure)
    case .credit(let id, let received, let limit): start(8, id, received, limit)
    case .done(let id): start(9, id)
    case .resume(let position): start(11, position)
    case .reject(let id, let failure):
      start(10, id)
      out.append(failure: failure)
    }
    return out
  }
}
