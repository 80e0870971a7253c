import EightwayWire

/// Streams and files: each arrives whole, or fails for a cause that its ends were told of.
final class TransferAudit {
  private struct Entry {
    let written: any SimTransfer
    unowned let writer: SimSeat
    let recipient: Life
    var read: (any SimTransfer)?
  }

  private unowned let audit: Audit
  private var entries: [Entry] = []

  init(_ audit: Audit) { self.audit = audit }

  var count: Int { entries.count }

  func opened(_ transfer: any SimTransfer, by writer: SimSeat, to id: NodeID) {
    let lives = writer.core.roster.map(\.record).filter { $0.life.peer == id }
    guard let recipient = lives.first(where: { $0.session == writer.session }) ?? lives.first else {
      return audit.fail("a transfer was opened to a stranger")
    }
    if !recipient.features.contains(.transfers) {
      audit.fail("a transfer was opened to a client that takes none")
    }
    entries.append(Entry(written: transfer, writer: writer, recipient: recipient.life))
  }

  func offered(_ transfer: any SimTransfer, to reader: SimSeat, by writer: Life) {
    let number = transfer.plan.number
    guard entries.indices.contains(number), entries[number].writer.life == writer else { return }
    if entries[number].recipient != reader.life { audit.fail("a transfer reached an outsider") }
    if exchange(&entries[number].read, with: transfer) != nil {
      audit.fail("a transfer came twice")
    }
  }

  /// Once all is quiet.
  func checkOutcomes(among seats: [Life: SimSeat]) {
    for entry in entries {
      guard let reader = seats[entry.recipient] else { continue }
      let (writer, plan) = (entry.writer, entry.written.plan)
      if writer.isStaying && !entry.written.isOver
        || reader.isStaying && entry.read?.isOver == false
      {
        audit.fail("transfer \(plan.name) never ended")
      }
      if plan.kind != .stream, entry.written.isWhole, entry.read?.isWhole != true {
        audit.fail("file \(plan.name) counted as stored, and was not")
      }
      let pair = Pair(from: writer.life, to: reader.life)
      // Between two that resume, only a flush that has waited out the grace gives a transfer up.
      let resumes = [(writer, reader), (reader, writer)].allSatisfy {
        $0.view[$1.life]?.record.features.contains(.resume) == true && !$0.hasWaitedOutGrace
      }
      let excuses = resumes ? audit.parted : audit.warned
      let isDisturbed =
        !writer.isStaying || !reader.isStaying || writer.isAtOdds(with: reader)
        || excuses.contains(pair) || excuses.contains(pair.reversed)
      let isAsPlanned =
        plan.kind == .unwanted
        ? entry.written.failure?.reason == .declined
        : entry.written.isWhole && entry.read?.isWhole == true
      audit.count("\(plan.kind) \(isAsPlanned ? "as planned" : "failed")")
      // One that is given up may have had every batch, and then there is no gap to warn of.
      let failure = entry.written.failure ?? entry.read?.failure
      let isGivenUp =
        !resumes && failure?.reason == .undelivered
        && (writer.peer.reportedStuck.contains(reader.life)
          || reader.peer.reportedStuck.contains(writer.life))
      if !isAsPlanned, !isDisturbed, !isGivenUp {
        audit.fail("transfer \(plan.name) failed with no cause: \(failure?.message ?? "no error")")
      }
    }
  }
}
