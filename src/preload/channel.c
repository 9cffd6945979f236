#include "preload/channel.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The result of a system call, which is repeated for as long as signals interrupt it. */
#define UNINTERRUPTED(call)                                                                        \
  ({                                                                                               \
    ssize_t result;                                                                                \
    while ((result = (call)) < 0 && errno == EINTR) {                                              \
    }                                                                                              \
    result;                                                                                        \
  })

/* Written once, before the program can start a thread. */
static struct {
  bool loaded;
  SessionSettings settings;
  char socket[SOCKET_NAME_LENGTH + 1], token[TOKEN_LENGTH];
  pid_t command;   /* zero without a session */
  char *lost_name; /* shared with the command, or NULL */
} session = {.settings = {.depth = DEFAULT_DEPTH}};

static COLD void load_session(void) {
  session.loaded = environ != NULL;
  char *text = secure_getenv(SESSION_VARIABLE);
  if (text == NULL || strlen(text) < SOCKET_NAME_LENGTH + 1 + TOKEN_LENGTH) {
    return;
  }
  int saved = errno;
  memcpy(session.socket, text, SOCKET_NAME_LENGTH);
  text += SOCKET_NAME_LENGTH + 1;
  memcpy(session.token, text, TOKEN_LENGTH);
  session.command = (pid_t)strtoul(text + TOKEN_LENGTH, &text, 10);
  session.settings.depth = clamp_size(strtoul(text, &text, 10), 1, MAX_STACK_DEPTH);
  session.settings.parameter = strtoul(text, &text, 10);
  errno = saved;
}

const SessionSettings *channel_settings(void) {
  if (unlikely(!session.loaded)) {
    load_session();
  }
  return &session.settings;
}

/* Before the program can change its environment. */
__attribute__((constructor)) static void load_early(void) {
  channel_settings();
}

static bool connect_to_command(int connection) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  memcpy(address.sun_path + 1, session.socket, SOCKET_NAME_LENGTH);
  socklen_t length = offsetof(struct sockaddr_un, sun_path) + 1 + SOCKET_NAME_LENGTH;
  if (UNINTERRUPTED(connect(connection, (struct sockaddr *)&address, length)) != 0) {
    return false;
  }
  /* Anyone may take the name once the command has gone. From inside a PID namespace it shows as 0.
   */
  struct ucred peer;
  length = sizeof peer;
  return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
         (peer.pid == session.command || peer.pid == 0);
}

static bool send_part(int connection, struct iovec part, int descriptor) {
  DescriptorControl control = control_with(descriptor);
  struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
  if (descriptor >= 0) {
    message.msg_control = &control;
    message.msg_controllen = sizeof control;
  }
  while (part.iov_len != 0) {
    ssize_t sent = UNINTERRUPTED(sendmsg(connection, &message, MSG_NOSIGNAL));
    if (sent < 0) {
      return false;
    }
    part = (struct iovec){(char *)part.iov_base + sent, part.iov_len - (size_t)sent};
    message.msg_controllen = 0;
  }
  return true;
}

static void copy_name(char *name) {
  strncpy(name, program_invocation_short_name, PROGRAM_NAME_SIZE - 1);
}

static bool send_message(int connection, Topic topic, const struct iovec *parts, size_t count,
                         int descriptor) {
  MessageHeader header = {.version = CROFT_VERSION, .topic = topic};
  memcpy(header.token, session.token, TOKEN_LENGTH);
  copy_name(header.program);
  for (size_t i = 0; i < count; i++) {
    header.length += parts[i].iov_len;
  }
  bool sent = send_part(connection, (struct iovec){&header, sizeof header}, descriptor);
  for (size_t i = 0; sent && i < count; i++) {
    sent = send_part(connection, parts[i], -1);
  }
  return sent;
}

static bool receive_reply(int connection, uint64_t *reply) {
  DescriptorControl control = control_with(-1);
  struct msghdr message = {.msg_iov = &(struct iovec){reply, sizeof *reply},
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = CMSG_LEN(sizeof(int))};
  bool is_whole =
      UNINTERRUPTED(recvmsg(connection, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC)) == sizeof *reply;
  int file = control.descriptor;
  if (file >= 0) {
    void *name = mmap(NULL, PROGRAM_NAME_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    session.lost_name = name != MAP_FAILED ? name : NULL;
    close(file);
  }
  return is_whole;
}

/* A process that has entered a sandbox is seen whole, until it has more to say than this. */
static bool is_mere_news(Topic topic) {
  return topic == TOPIC_OPENED || topic == TOPIC_UNLOADING || topic == TOPIC_EXITING;
}

static bool converse(Topic topic, const struct iovec *parts, size_t count, int descriptor,
                     uint64_t *reply) {
  channel_settings();
  if (session.command == 0) {
    return false;
  }
  int saved = errno, cancel_state;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  bool done = connection >= 0 && connect_to_command(connection) &&
              send_message(connection, topic, parts, count, descriptor) &&
              (reply == NULL || receive_reply(connection, reply));
  if (!done && !is_mere_news(topic) && session.lost_name != NULL) {
    copy_name(session.lost_name);
  }
  if (connection >= 0) {
    close(connection);
  }
  pthread_setcancelstate(cancel_state, NULL);
  errno = saved;
  return done;
}

bool channel_tell(Topic topic, const struct iovec *parts, size_t count) {
  return converse(topic, parts, count, -1, NULL);
}

bool channel_ask(Topic topic, const struct iovec *parts, size_t count, int descriptor) {
  return converse(topic, parts, count, descriptor, &(uint64_t){0});
}

uint64_t channel_query(Topic topic) {
  uint64_t reply;
  return converse(topic, NULL, 0, -1, &reply) ? reply : 0;
}

void channel_report_blind_spot(BlindSpot blind_spot) {
  channel_ask(TOPIC_BLIND, &(struct iovec){&blind_spot, sizeof blind_spot}, 1, -1);
}

static bool sets(const char *entry, const char *prefix, const char *part) {
  return strncmp(entry, prefix, strlen(prefix)) == 0 && strstr(entry, part) != NULL;
}

bool channel_survives_in(char *const *environment) {
  bool preloads = false, names_command = false;
  for (; environment != NULL && *environment != NULL; environment++) {
    preloads |= sets(*environment, "LD_PRELOAD=", inspector_file_name);
    names_command |= sets(*environment, SESSION_VARIABLE "=", session.socket);
  }
  return preloads && names_command;
}
