import CEightwaySSL
import EightwayPlatform
import EightwayWire
import Glibc

/// libnats always trusts the system's authorities, beside those that it is given. Only the variables
/// that tell OpenSSL where those are can keep it from them.
package enum SystemAuthorities {
  private static let places = Locked<[(variable: String, path: String)]>([])

  /// Call it before other threads read the environment. Adding a variable is not safe later, but
  /// changing one is.
  package static func prepare() {
    let defaults = [
      ("SSL_CERT_FILE", X509_get_default_cert_file()),
      ("SSL_CERT_DIR", X509_get_default_cert_dir()),
    ]
    for case (let variable, let path?) in defaults {
      setenv(variable, path, 0)
      places.withLock { $0.append((variable, System.environment(variable) ?? "")) }
    }
  }

  package static func hidden<Result>(during body: () -> Result) -> Result {
    places.withLock { places in
      for place in places { setenv(place.variable, "/dev/null", 1) }
      defer { for place in places { setenv(place.variable, place.path.cPath, 1) } }
      return body()
    }
  }
}
