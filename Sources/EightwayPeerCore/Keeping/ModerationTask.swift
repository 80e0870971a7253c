import EightwayWire

/// One request of a moderator's, which is made again on each box until it is answered.
package final class ModerationTask: StoreTask, @unchecked Sendable {
  /// The answer to a request for the list.
  package private(set) var sanctions: [Sanction] = []

  private let request: ModerationRequest

  package init(_ request: ModerationRequest) { self.request = request }

  override var isPatient: Bool { false }

  override func check(_ rights: Rights) throws(Failure) { try rights.checkModerating() }

  override func refusal(by features: Features) -> Failure? {
    features.contains(.passes) ? nil : Failure(.unsupported, "the relay is too old to be moderated")
  }

  override func request(as id: Int) {
    super.request(as: id)
    send { .moderate(id: $0, slot: $1, request) }
  }

  override func handle(_ answer: StoreAnswer) throws(Failure) {
    guard case .data(_, let bytes) = answer else { return try super.handle(answer) }
    sanctions = try Sanction.decode(bytes, isWhole: false)
  }
}
