import CEightwayWebSockets
import EightwayPlatform
import EightwayWire
import Glibc

/// The operator's own pages. Nothing outside the folder is served, and no hidden file within it.
struct AppFolder {
  private static let notFound = HTTPResponse(404, "There is no such page.")

  let root: String

  /// `path` is what follows `/app/`.
  func response(to request: HTTPRequest, for path: String) async -> HTTPResponse {
    await withCheckedContinuation { waiter in
      FileBody.disk.add { waiter.resume(returning: answer(request, for: path)) }
    }
  }

  private func answer(_ request: HTTPRequest, for path: String) -> HTTPResponse {
    let name = path.pathParts.last == "" ? path + "index.html" : path
    // The library turns each `+` into a space, even in a path.
    guard let file = open(name) ?? open(String(name.map { $0 == " " ? "+" : $0 })) else {
      switch errno {
      case EACCES: return HTTPResponse(403, "The relay's user may not read that file.")
      case EMFILE, ENFILE: return HTTPResponse(503, "The relay has too many files open.")
      default: return Self.notFound
      }
    }
    var status = stat()
    guard fstat(file, &status) == 0, status.st_mode & S_IFMT == S_IFREG else {
      close(file)
      guard status.st_mode & S_IFMT == S_IFDIR, name == path, let last = path.pathParts.last else {
        return Self.notFound
      }
      return HTTPResponse(redirectingTo: last.percentEncoded(keeping: "") + "/" + request.queryText)
    }
    let (size, changed) = (status.st_size, status.st_ctim)
    let tag = "\"\(size)-\(changed.tv_sec)-\(changed.tv_nsec)\""
    var response = HTTPResponse(type: HTTPResponse.type(of: name), body: [])
    response.headers = [("etag", tag), ("accept-ranges", "bytes")]
    var range = 0..<size
    if request.ifNoneMatch?.contains(tag) == true {
      (response.status, range) = (304, 0..<0)
    } else if request.ifRange ?? tag == tag, let asked = Self.range(request.range, of: size) {
      (response.status, range) = (asked.isEmpty ? 416 : 206, asked)
      let part = asked.isEmpty ? "*" : "\(asked.lowerBound)-\(asked.upperBound - 1)"
      response.headers.append(("content-range", "bytes \(part)/\(size)"))
    }
    response.file = FileBody(taking: file, range: range)
    return response
  }

  /// Links are followed first, and then none while opening, so swapping one in meanwhile fails.
  private func open(_ name: String) -> Int32? {
    func isHidden(_ part: some StringProtocol) -> Bool { part.utf8.first == UInt8(ascii: ".") }
    errno = ENOENT
    guard !name.utf8.contains(0), !name.pathParts.contains(where: isHidden),
      let top = try? FileSystem.resolve(root),
      let target = try? FileSystem.resolve(top + "/" + name)
    else { return nil }
    let parts = target.utf8.dropFirst(top.utf8.count).split(separator: UInt8(ascii: "/")).map {
      String(decoding: $0, as: UTF8.self)
    }
    errno = ENOENT
    guard target.utf8.starts(with: (top + "/").utf8), !parts.contains(where: isHidden) else {
      return nil
    }
    var file = AT_FDCWD
    for (index, part) in ([top] + parts).enumerated() {
      let mode = index < parts.count ? eightway_pass_through_folder : O_RDONLY | O_NONBLOCK
      let next = openat(file, part.cPath, mode | O_NOFOLLOW | O_CLOEXEC)
      if file >= 0 { close(file) }
      guard next >= 0 else { return nil }
      file = next
    }
    return file
  }

  /// One range of bytes, which Safari needs for video. Nil for any other form, which gets it all.
  private static func range(_ header: String?, of size: Int) -> Range<Int>? {
    guard let header, header.hasPrefix("bytes=") else { return nil }
    let ends = header.dropFirst(6).split(separator: "-", omittingEmptySubsequences: false)
    guard ends.count == 2 else { return nil }
    if ends[0].isEmpty { return Int(ends[1]).map { size - min($0, size)..<size } }
    guard let first = Int(ends[0]), let last = ends[1].isEmpty ? .max : Int(ends[1]), first <= last
    else { return nil }
    return first >= size ? 0..<0 : first..<min(last, size - 1) + 1
  }
}
