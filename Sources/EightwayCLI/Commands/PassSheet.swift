import EightwayWire

/// A web page with a card for each pass. It loads nothing, and has no script.
func passSheet(of passes: [(claims: PassClaims, credential: Credential)], link: JoinLink)
  throws(Failure) -> String
{
  let cards = try passes.map { claims, credential throws(Failure) in
    let named = claims.sessions.first(where: \.isLiteral).flatMap { try? Label($0.description) }
    guard let session = named ?? (claims.allows(.lobby) ? .lobby : nil) else {
      throw Failure(
        .invalid, "a code must lead to one session, so give a --session with no * as well")
    }
    let address = link.text(
      for: SessionID(service: claims.service, name: session), credential: credential)
    guard let code = QRCode(address, isPrinted: true) else {
      throw Failure(.tooLarge, "the pass is too long for a QR code; give fewer sessions")
    }
    let sessions = claims.sessions.map(\.description).joined(separator: ", ")
    return """
      <section><a href="\(escaped(address))">\(code.svg)</a><div>
      <h2 dir="auto">\(escaped(claims.name?.text ?? "Pass"))</h2>
      <p>\(claims.role) in \(claims.service): <bdi>\(escaped(sessions))</bdi></p>
      <p>Scan it to join. Let nobody else see it.</p>
      <p><small>\(claims.expiry.map { "Until \($0.asDate)<br>" } ?? "")Pass \(claims.id)</small></p>
      </div></section>
      """
  }
  return """
    <!doctype html>
    <html lang="en"><meta charset="utf-8"><title>Passes</title>
    <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
    <style>
    @page { margin: 10mm }
    body { margin: 0; font: 10pt/1.3 sans-serif; color: black; background: white; font-size: 0 }
    section { display: inline-flex; box-sizing: border-box; width: 94mm; height: 51mm; align-items: center;
      border: 1px dashed gray; break-inside: avoid; vertical-align: top; font-size: 10pt; overflow: hidden }
    svg { display: block; width: 50mm }
    div { padding-right: 2mm; overflow-wrap: anywhere }
    h2 { margin: 0; font-size: 13pt }
    p { margin: 1.5mm 0 0 }
    </style>
    \(cards.joined(separator: "\n"))

    """
}

private func escaped(_ text: String) -> String {
  text.unicodeScalars.map { "<>&\"'".unicodeScalars.contains($0) ? "&#\($0.value);" : String($0) }
    .joined()
}
