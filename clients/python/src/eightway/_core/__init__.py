"""The protocol. Nothing here touches a socket, a file or a clock: time is an argument."""
