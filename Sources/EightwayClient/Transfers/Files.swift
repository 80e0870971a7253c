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
  /// What a file that has stopped is waiting for. Later versions may add more.
  public struct Wait: Hashable, Sendable, CustomStringConvertible {
    /// This peer has no connection.
    public static let relay = Wait(.relay)
    /// The other peer is away.
    public static let peer = Wait(.peer)
    /// Other files between the two go first.
    public static let turn = Wait(.turn)
    /// The receiver has not begun to save it.
    public static let acceptance = Wait(.acceptance)
    /// The receiver has yet to store what has come.
    public static let receiver = Wait(.receiver)
    /// Both are connected, but nothing gets through.
    public static let network = Wait(.network)

    package let cause: TransferWait

    init(_ cause: TransferWait) { self.cause = cause }

    /// Its name, such as `relay`.
    public var description: String { cause.rawValue }
  }

  /// The bytes that have arrived.
  public let completed: Int
  /// The size of the file.
  public let total: Int
  /// Set once it has not moved for about three seconds, and `nil` again when it does.
  public let waitingFor: Wait?

  /// Under the client's lock.
  init(of transfer: Transfer, completed: Int? = nil) {
    (self.completed, total) = (completed ?? transfer.received, transfer.size ?? 0)
    waitingFor = transfer.wait.map(Wait.init)
  }

  init(_ completed: Int, of total: Int, isOffline: Bool) {
    (self.completed, self.total, waitingFor) = (completed, total, isOffline ? .relay : nil)
  }
}

extension Session {
  /// Offers a file to one peer, and returns once that peer has stored it and checked its hash.
  ///
  /// It goes on through reconnects and failovers. Cancel the task to cancel it at both ends. Any
  /// number of files may be sent at once: they queue, and only a few are open at a time. It fails
  /// if the file is changed before all of it has been read.
  ///
  /// - Parameters:
  ///   - path: A regular file.
  ///   - name: Any text of up to 16 KiB. The default is the last part of `path`.
  ///   - peer: Someone in the roster.
  ///   - progress: Called as it arrives, and when it stops and says why.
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
    let transfer = try open(name ?? path.fileName, size: source.size, to: peer)
    return { try await self.send(source, as: transfer, progress: $0) }
  }

  private func send(
    _ source: SourceFile, as transfer: Outgoing, progress: (TransferProgress) -> Void
  ) async throws {
    var reported: TransferProgress?
    /// Tries `step` until it gives a result, and reports each change meanwhile.
    func advance<Result>(_ step: (Transfers) throws(Failure) -> Result?) async throws -> Result {
      while true {
        let (result, latest) = try await client.advance(transfer, in: sessionCore) {
          transfers throws(Failure) -> (Result?, TransferProgress?)? in
          let (result, latest) = (try step(transfers), TransferProgress(of: transfer))
          let isStarted = transfer.isAccepted || transfer.isEnded || latest.waitingFor != nil
          let news = isStarted && latest != reported ? latest : nil
          return result == nil && news == nil ? nil : (result, news)
        }
        if let latest {
          reported = latest
          progress(latest)
        }
        if let result { return result }
      }
    }
    try await advance { _ throws(Failure) -> Void? in
      if let failure = transfer.failure { throw failure }
      // Until then it takes no memory, so any number can wait.
      return transfer.isAccepted || source.size == 0 ? () : nil
    }
    do {
      while case var rest = try await source.read(upTo: SourceFile.step)[...], !rest.isEmpty {
        try await advance { transfers throws(Failure) -> Void? in
          while case let count = try transfers.write(rest, to: transfer, now: client.now),
            count > 0
          {
            rest = rest.dropFirst(count)
          }
          return rest.isEmpty ? () : nil
        }
      }
    } catch let failure as Failure {
      let isChanged = failure.message.hasSuffix(PooledFile.changed)
      let cause =
        isChanged ? "the file was changed while it was sent" : "the sender cannot read the file"
      client.cancel(transfer, in: sessionCore, Failure(.file, cause))
      throw EightwayError(failure)
    }
    try await advance { transfers throws(Failure) -> Void? in
      if !transfer.isDone { try transfers.end(transfer, digest: source.digest) }
      return transfer.isDone ? () : nil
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
      var latest = client.read { TransferProgress(of: transfer, completed: 0) }
      progress(latest)
      while case (let chunks, let isEnded) = try await read(after: &latest), !isEnded {
        if !chunks.isEmpty { try await draft.append(chunks) }
        progress(latest)
      }
      guard latest.completed == size, draft.digest == client.read({ transfer.digest }) else {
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

  /// It brings no chunks if only the cause of a wait has changed.
  private func read(after latest: inout TransferProgress) async throws
    -> (chunks: [ArraySlice<UInt8>], isEnded: Bool)
  {
    try await client.advance(transfer, in: sessionCore) { transfers throws(Failure) in
      let chunks = try transfers.read(transfer, upTo: SourceFile.step)
      let count = (chunks ?? []).reduce(latest.completed) { $0 + $1.count }
      let before = exchange(&latest, with: TransferProgress(of: transfer, completed: count))
      return chunks == nil && latest == before ? nil : (chunks ?? [], chunks?.isEmpty == true)
    }
  }
}
