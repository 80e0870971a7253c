import EightwayPeerCore
import EightwayPlatform
import EightwayWire

#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

extension Session {
  /// Uploads a file to the box, once, for anyone who reads the ``history(topics:last:after:)`` now
  /// or later. Returns once the box has it on its disk. Cancel the task to give it up.
  ///
  /// - Parameters:
  ///   - path: A regular file, of at most half the box's `keep.size`.
  ///   - name: Any text of up to 16 KiB. The default is the last part of `path`.
  ///   - progress: Called as the box stores it.
  /// - Returns: Its ``SharedFile/id``, which ``receipts()`` name it by.
  /// - Throws: ``EightwayError`` or `CancellationError`.
  @discardableResult
  public func share(
    fileAt path: String, named name: String? = nil, progress: (TransferProgress) -> Void = { _ in }
  ) async throws -> String {
    do {
      let name = name ?? path.fileName
      guard name.utf8.count <= Limits.labelBytes else {
        throw Failure.tooLarge("the name", bytes: name.utf8.count, limit: Limits.labelBytes)
      }
      try client.read { sessionCore.rights }.checkTransfer(isStream: false)
      let source = try SourceFile(path)
      while try await !source.read(upTo: SourceFile.step).isEmpty { try Task.checkCancellation() }
      let share = Share(
        FileOffer(size: source.size, digest: source.digest, name: name),
        life: .random(in: 0 ... .max))
      try await upload(source, through: StoreHandle(share, in: self), progress: progress)
      return share.messageID(from: client.id).description
    } catch let failure as Failure { throw EightwayError(failure) }
  }

  private func upload(
    _ source: SourceFile, through handle: StoreHandle<Share>, progress: (TransferProgress) -> Void
  ) async throws {
    var reported: TransferProgress?
    while true {
      let (latest, wanted, isDone) = try await handle.advance { share throws(Failure) in
        if let failure = share.failure { throw failure }
        let latest = TransferProgress(share.stored, of: source.size, isOffline: share.isOffline)
        let isNews = latest != reported || share.wanted != nil || share.isOver
        return isNews ? (latest, share.wanted, share.isOver) : nil
      }
      if exchange(&reported, with: latest) != latest { progress(latest) }
      guard !isDone else { return }
      guard let wanted else { continue }
      let bytes = try await source.read(wanted)
      handle.read { $0.supply(bytes, at: wanted.lowerBound) }
    }
  }
}

/// A file in the history. Nothing is fetched until it is saved.
public struct SharedFile: Sendable, Identifiable {
  private let kept: KeptEntry
  private let offer: FileOffer
  private let session: Session

  init(_ kept: KeptEntry, offer: FileOffer, in session: Session) {
    (self.kept, self.offer, self.session) = (kept, offer, session)
  }

  /// The same on every box.
  public var id: String { kept.entry.messageID(0).description }
  /// Who shared it.
  public var sender: Author { Author(kept) }
  /// The sender's own text. It is a label and never a path, and needs escaping to be shown.
  public var name: String { offer.name }
  /// In bytes.
  public var size: Int { offer.size }
  /// As ``KeptMessage/time``.
  public var time: Date? { kept.time }

  /// Fetches it from this peer's box into a folder, under a safe form of its name that no file there
  /// has yet. It appears only when it is whole and its hash is right, and its sender is then told.
  ///
  /// It goes on through reconnects and failovers, and waits if the box has yet to get the file.
  ///
  /// - Returns: Its path.
  /// - Throws: ``EightwayError`` or `CancellationError`; either way nothing is left in the folder.
  public func save(in folder: String, progress: (TransferProgress) -> Void = { _ in }) async throws
    -> String
  {
    let (handle, draft) = (
      StoreHandle(Fetch(kept.entry.id, size: size), in: session), DraftFile(in: folder)
    )
    defer { draft.discard() }
    do {
      try FileSystem.createFolder(folder)
      var latest = TransferProgress(0, of: size, isOffline: false)
      progress(latest)
      while case (let chunks, false) = try await read(handle, after: &latest) {
        if !chunks.isEmpty { try await draft.append(chunks.map { $0[...] }) }
        progress(latest)
      }
      guard latest.completed == size, draft.digest == offer.digest else {
        throw Failure(.damaged, "the file that arrived is not the one that was shared")
      }
      let path = try await draft.publish(as: name)
      session.client.update {
        $0.core.acknowledge(file: kept.entry.messageID(0), in: session.sessionCore)
      }
      return path
    } catch let failure as Failure { throw EightwayError(failure) }
  }

  /// It brings no chunks if only the cause of a wait has changed.
  private func read(_ handle: StoreHandle<Fetch>, after latest: inout TransferProgress) async throws
    -> (chunks: [[UInt8]], isEnded: Bool)
  {
    try await handle.advance { fetch throws(Failure) in
      let chunks = try fetch.read()
      let count = (chunks ?? []).reduce(latest.completed) { $0 + $1.count }
      let before = exchange(
        &latest, with: TransferProgress(count, of: size, isOffline: fetch.isOffline))
      return chunks == nil && latest == before ? nil : (chunks ?? [], chunks?.isEmpty == true)
    }
  }
}
