import CEightwayWebSockets
import EightwayLinux
import EightwayPlatform

/// One request on one connection of libwebsockets. It belongs to the loop's thread.
final class HTTPExchange: @unchecked Sendable {
  private static let step = 16 << 10
  private static let timeoutSeconds: Int32 = 30

  private let wantsBody: Bool
  private let keepsAlive: Bool
  /// Nil once the connection has gone.
  private var connection: OpaquePointer?
  private var response: HTTPResponse?
  /// How much of the body has gone out, once the headers have.
  private var written: Int?
  /// What is at hand of the rest.
  private var unsent: ArraySlice<UInt8> = []
  private var isReading = false

  init(_ request: HTTPRequest, on connection: OpaquePointer, keepsAlive: Bool) {
    (wantsBody, self.keepsAlive) = (!request.isHead, keepsAlive && !request.isHead)
    self.connection = connection
    lws_set_timeout(connection, PENDING_TIMEOUT_USER_OK, Self.timeoutSeconds)
  }

  func answer(with response: HTTPResponse) {
    guard let connection else { return }
    (self.response, unsent) = (response, response.body[...])
    lws_callback_on_writable(connection)
  }

  func closed() { (connection, response) = (nil, nil) }

  /// Makes the one write that libwebsockets allows. Returns false when it is time to close.
  func writeNext() -> Bool {
    guard let connection, let response, !isReading else { return true }
    guard written == nil || !unsent.isEmpty else { return false }
    var buffer = [UInt8](repeating: 0, count: eightway_lws_headroom + Self.step)
    let isWritten = buffer.withUnsafeMutableBufferPointer { buffer in
      let room = UnsafeMutableBufferPointer(rebasing: buffer[eightway_lws_headroom...])
      guard let offset = written else {
        written = 0
        return writeHeaders(of: response, in: room)
      }
      let count = room.update(fromContentsOf: unsent.prefix(room.count))
      (written, unsent) = (offset + count, unsent.dropFirst(count))
      return lws_write(connection, room.baseAddress, count, LWS_WRITE_HTTP) == count
    }
    guard isWritten, wantsBody else { return false }
    guard let written, written < response.length else {
      closed()
      return keepsAlive && lws_http_transaction_completed(connection) == 0
    }
    lws_set_timeout(connection, PENDING_TIMEOUT_USER_OK, Self.timeoutSeconds)
    if unsent.isEmpty, let file = response.file {
      read(file, after: written)
    } else {
      lws_callback_on_writable(connection)
    }
    return true
  }

  private func read(_ file: FileBody, after sent: Int) {
    isReading = true
    FileBody.disk.add { [self] in
      let chunk = file.chunk(after: sent)
      LinuxPlatform().loop.execute { [self] in
        (unsent, isReading) = (chunk[...], false)
        if let connection { lws_callback_on_writable(connection) }
      }
    }
  }

  private func writeHeaders(of response: HTTPResponse, in room: UnsafeMutableBufferPointer<UInt8>)
    -> Bool
  {
    var cursor = room.baseAddress
    let end = room.baseAddress?.advanced(by: room.count)
    let headers =
      [("content-type", response.type), ("connection", keepsAlive ? "keep-alive" : "close")]
      + (response.status == 304 ? [] : [("content-length", "\(response.length)")])
      + response.headers
    return lws_add_http_header_status(connection, UInt32(response.status), &cursor, end) == 0
      && headers.allSatisfy { name, value in
        lws_add_http_header_by_name(
          connection, name + ":", value, Int32(value.utf8.count), &cursor, end) == 0
      } && lws_finalize_write_http_header(connection, room.baseAddress, &cursor, end) == 0
  }
}

extension HTTPRequest {
  /// Nil for a method other than GET and HEAD.
  init?(on connection: OpaquePointer, from remote: Address, at local: Address) {
    func header(_ token: lws_token_indexes, fragment: Int32 = 0) -> String? {
      var text = [UInt8](repeating: 0, count: 4096)
      let count = lws_hdr_copy_fragment(connection, &text, Int32(text.count), token, fragment)
      // One that is too long to copy must not pass for absent.
      guard count > 0 else {
        return fragment == 0 && lws_hdr_total_length(connection, token) > 0 ? "" : nil
      }
      return String(decoding: text.prefix(Int(count)), as: UTF8.self)
    }
    let get = header(WSI_TOKEN_GET_URI)
    guard let path = get ?? header(WSI_TOKEN_HEAD_URI) else { return nil }
    self.init(
      path: path, query: (0..<64).compactMap { header(WSI_TOKEN_HTTP_URI_ARGS, fragment: $0) },
      host: header(WSI_TOKEN_HOST),
      authorization: header(WSI_TOKEN_HTTP_AUTHORIZATION), origin: header(WSI_TOKEN_ORIGIN),
      range: header(WSI_TOKEN_HTTP_RANGE), ifRange: header(WSI_TOKEN_HTTP_IF_RANGE),
      ifNoneMatch: header(WSI_TOKEN_HTTP_IF_NONE_MATCH), remote: remote, localHost: local.bareHost,
      isHead: get == nil, isOverTLS: lws_is_ssl(connection) != 0,
      hasBody: header(WSI_TOKEN_HTTP_CONTENT_LENGTH) ?? "0" != "0"
        || header(WSI_TOKEN_HTTP_TRANSFER_ENCODING) != nil,
      hasSocketKey: header(WSI_TOKEN_KEY) != nil)
  }
}
