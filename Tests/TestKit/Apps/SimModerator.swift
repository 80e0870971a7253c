import EightwayPeerCore
import EightwayWire

extension SimSeat {
  /// Only for a Swift client.
  package var rights: Rights { (core as! SwiftSession).session.rights }

  /// Only for a Swift client. `then` is given the list too, if that was asked for.
  package func moderate(
    _ request: ModerationRequest, then: @escaping (Failure?, [Sanction]) -> Void = { _, _ in }
  ) {
    let session = core as! SwiftSession
    let task = session.session.store.start(ModerationTask(request))
    let (target, action) = (try? NodeID(parsing: request.target), request.action ?? .list)
    if let target { audit.access.asked(action, of: target, by: peer) }
    peer.needsTurn = true
    session.client.storeWork.append { [unowned self] in
      guard task.isOver else { return false }
      peer.world.trace(
        "\(self) asks to \(action) \(request.target.prefix(4)): \(task.failure?.message ?? "done")")
      if let target { audit.access.answered(action, of: target, by: peer, task.failure) }
      then(task.failure, task.sanctions)
      return true
    }
  }
}
