// swift-tools-version: 6.2
import PackageDescription

func library(_ name: String, pkgConfig: String?, apt: String) -> Target {
  .systemLibrary(name: name, pkgConfig: pkgConfig, providers: [.apt([apt])])
}

let package = Package(
  name: "eightway",
  products: [
    .executable(name: "eightway", targets: ["EightwayCLI"]),
    .library(name: "EightwayClient", targets: ["EightwayClient"]),
  ],
  targets: [
    // Protocol logic, free of I/O.
    .target(name: "EightwayWire"),
    .target(name: "EightwayRouter", dependencies: ["EightwayWire"]),
    .target(name: "EightwayPeerCore", dependencies: ["EightwayWire"]),

    // The system.
    .target(name: "EightwayPlatform", dependencies: ["EightwayWire"]),
    .target(
      name: "EightwayLinux",
      dependencies: ["EightwayPlatform", "CEightwayUV", "CEightwaySSL", "CEightwayAvahi"]),
    library("CEightwayUV", pkgConfig: "libuv", apt: "libuv1-dev"),
    library("CEightwaySSL", pkgConfig: "openssl", apt: "libssl-dev"),
    // Its pkg-config file has a flag that SwiftPM warns of, so the module map does the linking.
    library("CEightwayAvahi", pkgConfig: nil, apt: "libavahi-client-dev"),
    library("CEightwayWebSockets", pkgConfig: "libwebsockets", apt: "libwebsockets-dev"),
    library("CEightwayQR", pkgConfig: "libqrencode", apt: "libqrencode-dev"),
    library("CEightwayYAML", pkgConfig: "yaml-0.1", apt: "libyaml-dev"),

    // The two joined.
    .target(name: "EightwayRelay", dependencies: ["EightwayRouter", "EightwayPlatform"]),
    .target(name: "EightwayConfig", dependencies: ["EightwayRelay", "CEightwayYAML"]),
    .target(
      name: "EightwayWeb", dependencies: ["EightwayRelay", "EightwayLinux", "CEightwayWebSockets"],
      exclude: ["Join"],
      resources: ["html", "css", "js"].map { .embedInCode("Page/status.\($0)") }),
    .target(
      name: "EightwayClient",
      dependencies: [
        "EightwayPeerCore", "EightwayRelay",
        .target(name: "EightwayLinux", condition: .when(platforms: [.linux])),
      ]),
    .target(name: "EightwayLoadTest", dependencies: ["EightwayClient", "EightwayConfig"]),
    .executableTarget(
      name: "EightwayCLI", dependencies: ["EightwayLoadTest", "EightwayWeb", "CEightwayQR"]),
    .executableTarget(
      name: "EightwayGenerator", dependencies: ["EightwayLoadTest"],
      path: "Tests/Benchmarks/Generator"),

    .target(
      name: "EightwayTestKit", dependencies: ["EightwayRouter", "EightwayPeerCore"],
      path: "Tests/TestKit"),
    .testTarget(name: "SimulationTests", dependencies: ["EightwayTestKit", "EightwayPlatform"]),
    .testTarget(name: "UnitTests", dependencies: ["EightwayTestKit", "EightwayCLI"]),
    .testTarget(name: "ClientTests", dependencies: ["EightwayClient", "EightwayRelay"]),
  ]
)
