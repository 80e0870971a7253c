import EightwayLinux
import EightwayPlatform
import EightwayWire
import Foundation
import Testing

@Suite struct CryptographyTests {
  let platform = LinuxPlatform()

  /// From FIPS 180-2 and RFC 4231.
  @Test func theHashAndTheHMACMatchTheirStandards() {
    #expect(
      platform.cryptography.sha256(Array("abc".utf8)).hex.hasPrefix(
        "ba7816bf8f01cfea414140de5dae2223"))
    let code = platform.cryptography.hmacSHA256(
      Array("what do ya want for nothing?".utf8), key: Array("Jefe".utf8))
    #expect(code.hex.hasPrefix("5bdcc146bf60754e6a042426089575c7"))
  }

  @Test func aSignatureVerifiesOnlyForItsMessageAndItsKey() {
    let (key, other, cryptography) = (
      platform.makePrivateKey(), platform.makePrivateKey(), platform.cryptography
    )
    // Enough signatures that some half starts with a zero byte.
    #expect(
      (0..<600).allSatisfy { _ in
        cryptography.verify(key.sign([1]), of: [1], publicKey: key.publicKey)
      })
    let signature = key.sign([1])
    #expect(!cryptography.verify(signature, of: [2], publicKey: key.publicKey))
    for bad in [other.publicKey, [], [4] + repeatElement(1, count: 64)] {
      #expect(!cryptography.verify(signature, of: [1], publicKey: bad))
    }
    #expect(!cryptography.verify(Array(repeating: 0, count: 64), of: [1], publicKey: key.publicKey))
  }

  @Test func aRelaysIDIsThatOfItsKey() throws {
    let key = platform.makePrivateKey()
    #expect(
      try platform.certificate(for: key).summary.relayID
        == platform.cryptography.id(ofPublicKey: key.publicKey))
  }

  @Test func aKeyFileIsMadeOnceAndForItsOwnerAlone() throws {
    let folder = Folder()
    let path = folder.path + "/me.pem"
    #expect(
      try platform.privateKey(file: path).publicKey == platform.privateKey(file: path).publicKey)
    #expect(
      try FileManager.default.attributesOfItem(atPath: path)[.posixPermissions] as? Int == 0o600)
    #expect(try FileManager.default.contentsOfDirectory(atPath: folder.path) == ["me.pem"])
  }

  @Test func aDamagedKeyFileIsReportedAndLeftAlone() throws {
    let folder = Folder()
    var flipped = Array(platform.makePrivateKey().pem.utf8)
    flipped[100] = flipped[100] == 65 ? 66 : 65
    for damaged in [[], Array(flipped.prefix(80)), flipped] {
      let path = try folder.write(damaged, to: "me.pem")
      #expect(throws: Failure.self) { try platform.privateKey(file: path) }
      #expect(try FileSystem.bytes(at: path, limit: 1000) == damaged)
    }
  }
}
