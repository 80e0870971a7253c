import Dispatch
import EightwayPlatform
import EightwayWire

/// The file that has a box's bans and mutes. It is apart from the store, since they must be known
/// before the first join, and must outlast a store that is erased or set aside.
package struct SanctionsFile: Sendable {
  /// What it had at the start, and what was wrong with it.
  let saved: SavedSanctions?
  let problem: String?

  private let path: String
  private let cryptography: any Cryptography
  private let queue = DispatchQueue(label: "eightway.sanctions")

  /// Nothing is made before the first save. One that is damaged is moved aside. One that cannot be
  /// read for any other cause stops the relay, which would otherwise let in all who are banned.
  package init(at path: String, using cryptography: any Cryptography) throws(Failure) {
    (self.path, self.cryptography) = (path, cryptography)
    guard FileSystem.exists(path) else {
      (saved, problem) = (nil, nil)
      return
    }
    let text = String(decoding: try FileSystem.bytes(at: path, limit: 1 << 30), as: UTF8.self)
    do {
      saved = try SavedSanctions(parsing: text, using: cryptography)
      problem = nil
    } catch {
      guard error.reason == .damaged else {
        throw Failure(error.reason, "cannot read the bans in \(path.printable): \(error.message)")
      }
      let place = try FileSystem.setAside(path)
      saved = nil
      problem =
        "the file of bans and mutes was damaged, and has been moved to \(place.printable); "
        + "only those that linked boxes have will be in force"
    }
  }

  func save(_ sanctions: SavedSanctions, then: @escaping @Sendable (Failure?) -> Void) {
    queue.async {
      do throws(Failure) {
        try FileSystem.replace(path, with: sanctions.text(using: cryptography))
        try FileSystem.syncFolder(of: path)
        then(nil)
      } catch { then(error) }
    }
  }
}
