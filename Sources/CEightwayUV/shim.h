#include <linux/magic.h>
#include <sys/timex.h>
#include <sys/vfs.h>
#include <uv.h>

// Swift loses sight of glibc's SOCK_* enumerators when several C modules include their header.
static const int eightway_stream_socket = SOCK_STREAM;
static const int eightway_private_socket = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
static const int eightway_datagram_socket = SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
static const int eightway_no_signal = MSG_NOSIGNAL;

static inline void eightway_measure_idle_time(uv_loop_t *loop) {
  uv_loop_configure(loop, UV_METRICS_IDLE_TIME);
}

// Control messages are made with macros, and glibc hides in6_pktinfo without _GNU_SOURCE.

// Says which of the machine's addresses a datagram came to, or is to leave from. It may be empty.
typedef struct {
  _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(struct in6_addr) + sizeof(unsigned))];
  size_t length;
} eightway_local_end;

static inline void eightway_report_local_ends(int file, int is_ipv4) {
  int on = 1;
  if (is_ipv4) setsockopt(file, IPPROTO_IP, IP_PKTINFO, &on, sizeof on);
  else setsockopt(file, IPPROTO_IPV6, IPV6_RECVPKTINFO, &on, sizeof on);
}

static inline ssize_t eightway_receive_datagram(int file, void *bytes, size_t room,
                                                struct sockaddr_storage *from,
                                                eightway_local_end *to) {
  struct iovec data = {bytes, room};
  struct msghdr message = {from, sizeof *from, &data, 1, to->bytes, sizeof to->bytes, 0};
  ssize_t count = recvmsg(file, &message, 0);
  to->length = count < 0 ? 0 : message.msg_controllen;
  struct cmsghdr *header = to->length ? CMSG_FIRSTHDR(&message) : NULL;
  // The answer may have to leave by another interface. A link-local peer's zone says which.
  if (header && header->cmsg_level == IPPROTO_IP)
    ((struct in_pktinfo *)CMSG_DATA(header))->ipi_ifindex = 0;
  else if (header && !IN6_IS_ADDR_LINKLOCAL(CMSG_DATA(header)))
    *(unsigned *)(CMSG_DATA(header) + sizeof(struct in6_addr)) = 0;
  return count;
}

static inline void eightway_send_datagram(int file, const void *bytes, size_t count,
                                          const struct sockaddr *to, socklen_t to_length,
                                          eightway_local_end *from) {
  struct iovec data = {(void *)bytes, count};
  struct msghdr message = {(void *)to, to_length, &data, 1, from->bytes, from->length, 0};
  sendmsg(file, &message, 0);
}

static inline int eightway_is_clock_synchronized(void) {
  struct timex query = {0};
  return adjtimex(&query) != TIME_ERROR;
}

static inline int eightway_is_in_memory(const char *path) {
  struct statfs disk;
  return statfs(path, &disk) == 0 && (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC);
}
