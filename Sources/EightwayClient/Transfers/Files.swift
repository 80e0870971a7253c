import EightwayPeerCore
import EightwayPlatform
import EightwayWire

#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// How far a file has got.
public struct TransferProgress: Hashable, Sendable {
  /// The bytes that have arrived.
  public let completed: Int
  /// The size of the file.
  public let total: Int
}

/// So much is read, written and hashed at a time.
private let step = 512 << 10

extension Session {
  /// Offers a file to one peer, and returns once that peer has stored it and checked its hash.
  ///
  /// It goes on through reconnects and failovers. Cancel the task to cancel it at both ends. Any
  /// number of files may be sent at once: they queue, and only a few are open at a time. So leave
  /// the file as it is until this returns.
  ///
  /// - Parameters:
  ///   - path: A regular file.
  ///   - name: Any text of up to 16 KiB. The default is the last part of `path`.
  ///   - peer: Someone in the roster.
  ///   - progress: Called as it arrives.
  /// - Throws: ``EightwayError`` if it is declined or fails at either end, or `CancellationError`.
  public func sendFile(
    at path: String, named name: String? = nil, to peer: PeerID,
    progress: (TransferProgress) -> Void = { _ in }
  ) async throws {
    try await offerFile(at: path, named: name, to: peer)(progress)
  }

  /// Makes the offer at once, in order with messages, unless hundreds to that peer are unfinished.
  /// What it returns sends the file.
  package func offerFile(at path: String, named name: String?, to peer: PeerID) throws
    -> @Sendable ((TransferProgress) -> Void) async throws -> Void
  {
    let source = try reportingErrors { () throws(Failure) in try SourceFile(path) }
    let transfer = try open(name ?? path.pathParts.last ?? path, size: source.size, to: peer)
    return { try await self.send(source, as: transfer, progress: $0) }
  }

  private func send(
    _ source: SourceFile, as transfer: Outgoing, progress: (TransferProgress) -> Void
  ) async throws {
    var reported = -1
    func report(_ count: Int) {
      if exchange(&reported, with: count) != count {
        progress(TransferProgress(completed: count, total: source.size))
      }
    }
    try await client.advance(transfer, in: sessionCore) { _ throws(Failure) -> Void? in
      if let failure = transfer.failure { throw failure }
      // Until then it takes no memory, so any number can wait.
      return transfer.isAccepted || source.size == 0 ? () : nil
    }
    do {
      while case let bytes = try await source.read(upTo: step), !bytes.isEmpty {
        try await client.write(bytes[...], to: transfer, in: sessionCore, progress: report)
      }
    } catch let failure as Failure {
      client.cancel(transfer, in: sessionCore, Failure(.file, "the sender cannot read the file"))
      throw EightwayError(failure)
    }
    var isDone = false
    while !isDone {
      let received: Int
      (isDone, received) = try await client.advance(transfer, in: sessionCore) {
        transfers throws(Failure) in
        if !transfer.isDone { try transfers.end(transfer, digest: source.digest) }
        return transfer.isDone || transfer.received != reported
          ? (transfer.isDone, transfer.received) : nil
      }
      report(received)
    }
  }

  /// Sends a file to several peers at once, each at its own pace.
  ///
  /// - Returns: The error of each peer that did not get it.
  /// - Throws: `CancellationError`.
  public func sendFile(
    at path: String, named name: String? = nil, to peers: [PeerID],
    progress: @escaping @Sendable (PeerID, TransferProgress) -> Void = { _, _ in }
  ) async throws -> [PeerID: EightwayError] {
    try await withThrowingTaskGroup(of: (PeerID, EightwayError?).self) { group in
      for peer in Set(peers) {
        group.addTask {
          do {
            try await self.sendFile(at: path, named: name, to: peer) { progress(peer, $0) }
            return (peer, nil)
          } catch let error as EightwayError { return (peer, error) }
        }
      }
      return try await group.reduce(into: [:]) { $0[$1.0] = $1.1 }
    }
  }
}

/// A file that a peer offers. Nothing is sent until it is saved.
public final class IncomingFile: Sendable {
  private let transfer: Incoming
  private let client: ServiceClient
  private let sessionCore: SessionCore
  private let isTaken = Locked(false)

  init(_ transfer: Incoming, in session: Session) {
    (self.transfer, client, sessionCore) = (transfer, session.client, session.sessionCore)
  }

  deinit { decline() }

  /// Who sends it.
  public var sender: Member { Member(transfer.sender) }
  /// The sender's own text. It is a label and never a path, and needs escaping to be shown.
  public var name: String { transfer.name }
  /// In bytes. No more than this will be written, so decline what is too large.
  public var size: Int { transfer.size ?? 0 }

  /// Receives it into a folder, under a safe form of its name that no file there has yet.
  ///
  /// It appears only when it is whole and its hash is right. Cancel the task to cancel it at both ends.
  ///
  /// - Returns: Its path.
  /// - Throws: ``EightwayError`` or `CancellationError`; either way nothing is left in the folder.
  public func save(in folder: String, progress: (TransferProgress) -> Void = { _ in }) async throws
    -> String
  {
    guard !isTaken.withLock({ exchange(&$0, with: true) }) else {
      throw EightwayError(Failure(.invalid, "the file has been saved already"))
    }
    do {
      let draft = DraftFile(in: folder)
      defer { draft.discard() }
      var count = 0
      progress(TransferProgress(completed: 0, total: size))
      while case let chunks = try await read(), !chunks.isEmpty {
        try await draft.append(chunks)
        count += chunks.reduce(0) { $0 + $1.count }
        progress(TransferProgress(completed: count, total: size))
      }
      guard count == size, draft.digest == client.read({ transfer.digest }) else {
        throw Failure(.damaged, "the file that arrived is not the one that was sent")
      }
      let path = try await draft.publish(as: name)
      client.update { _ in sessionCore.transfers.stored(transfer) }
      return path
    } catch let failure as Failure {
      // The sender is told the cause, but not this machine's paths.
      let cause = failure.message.split(separator: ": ").last ?? ""
      client.cancel(
        transfer, in: sessionCore,
        Failure(failure.reason, "the receiver could not store it: \(cause)"))
      throw EightwayError(failure)
    }
  }

  /// Turns it down, unless it has been saved.
  public func decline(because cause: String = "the file was declined") {
    client.cancel(transfer, in: sessionCore, Failure(.declined, cause))
  }

  private func read() async throws -> [ArraySlice<UInt8>] {
    try await client.advance(transfer, in: sessionCore) { transfers throws(Failure) in
      try transfers.read(transfer, upTo: step)
    }
  }
}
