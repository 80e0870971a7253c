import EightwayWire

private let keyFileLimit = 65_536

extension SharedKey {
  package init(file path: String) throws(Failure) {
    self = try readSecret(at: path, Self.init(parsing:))
  }
}

extension Credential {
  package init(file path: String) throws(Failure) {
    self = try readSecret(at: path, Self.init(parsing:))
  }
}

private func readSecret<Secret>(at path: String, _ parse: (String) throws(Failure) -> Secret)
  throws(Failure) -> Secret
{
  let text: String
  do {
    text = try TextFile.text(at: path, limit: keyFileLimit)
  } catch {
    let remedy =
      FileSystem.exists(path) ? "" : "; copy the key there, or make one with `eightway keygen`"
    throw Failure(error.reason, error.message + remedy)
  }
  do { return try parse(text) } catch { throw Failure(error.reason, "\(path.printable): \(error)") }
}

extension Platform {
  /// Reads a private key, making the file if it is absent. A damaged file is never replaced,
  /// since that would change an ID that others may have pinned.
  package func privateKey(file path: String) throws(Failure) -> any PrivateKey {
    if !FileSystem.exists(path) {
      let key = makePrivateKey()
      if try FileSystem.create(path, secret: key.pem) { return key }
    }
    let pem = try TextFile.text(at: path, limit: keyFileLimit)
    do {
      return try privateKey(pem: pem)
    } catch {
      throw Failure(
        error.reason, "\(path.printable): \(error); restore it, or remove it to get a new ID")
    }
  }
}
