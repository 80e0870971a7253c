import EightwayPlatform
import EightwayRelay
import EightwayWire

extension ConfigReader {
  /// Read last, so that all other files are known.
  func web(_ setting: Setting, stateFolder: String) -> WebSettings? {
    var web = WebSettings()
    guard !setting.isSingleValue else { return setting.flag() == true ? web : nil }
    guard let fields = setting.fields(["listen", "tls", "hosts", "origins", "root"]) else {
      return nil
    }
    web.listen
      ?= fields["listen"]?.value { text throws(Failure) in
        try Address(listening: text, defaultPort: WebSettings.defaultPort)
      }
    if let tls = fields["tls"], tls.isSingleValue {
      web.isSecure ?= tls.flag()
    } else {
      web.certificate = fields["tls"].flatMap(certificate)
    }
    web.hosts
      ?= fields["hosts"]?.items()?.compactMap {
        $0.address()?.host.lowercased()
      }
    web.origins
      ?= fields["origins"]?.items()?.compactMap { item in
        item.value(
          { $0.lowercased() },
          where: { $0 == "*" || ($0.pathParts.count == 3 && $0.contains("://")) },
          "it must be * or like https://app.example:8443, with no path")
      }
    web.root = fields["root"]?.value { name throws(Failure) in
      let secrets = namedFiles.withLock { $0 } + [stateFolder]
      let root = path(name)
      try checkPublic(root, secrets: secrets, store: stateFolder + "/store")
      return root
    }
    return web
  }
}

/// Anyone who can reach the box can read all that is in that folder.
private func checkPublic(_ root: String, secrets: [String], store: String) throws(Failure) {
  let resolved = try FileSystem.resolve(root + "/")
  let folder = resolved.pathParts.filter { !$0.isEmpty }
  if let store = try? FileSystem.resolve(store), (resolved + "/").hasPrefix(store + "/") {
    throw Failure(.invalid, "that folder is in the store, and anyone could fetch what is kept")
  }
  for secret in secrets {
    // What is yet to be made will lie in the nearest folder that exists.
    let parts = (secret.isAbsolutePath ? secret : "./" + secret).pathParts
    let place = (1...parts.count).reversed().lazy.compactMap {
      try? FileSystem.resolve(parts.prefix($0).joined(separator: "/"))
    }.first
    guard place?.pathParts.filter({ !$0.isEmpty }).starts(with: folder) == true else { continue }
    throw Failure(
      .invalid,
      "\(secret.printable) is in that folder, and anyone could fetch it; give the pages a folder of their own"
    )
  }
}
