#include <uv.h>

// Swift loses sight of glibc's SOCK_* enumerators when several C modules include their header.
static const int eightway_stream_socket = SOCK_STREAM;
static const int eightway_private_socket = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
static const int eightway_datagram_socket = SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
static const int eightway_no_signal = MSG_NOSIGNAL;

static inline void eightway_measure_idle_time(uv_loop_t *loop) {
  uv_loop_configure(loop, UV_METRICS_IDLE_TIME);
}
