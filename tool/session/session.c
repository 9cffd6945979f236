#include "session/session.h"

#include "process/pace.h"
#include "support/child.h"
#include "support/environment.h"
#include "support/locate.h"
#include "support/text.h"
#include "symbols/program.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* A log and a little more. */
#define MAX_MESSAGE_LENGTH (2 * GIB)

/* Any local user can connect, and a real sender may be stopped half-way. So connections are read
 * as their bytes arrive, and the oldest makes room when there are too many. */
enum { MAX_CALLERS = 256 };

typedef struct Caller {
  int connection, descriptor;
  MessageHeader header;
  char *body;
  size_t received; /* of the header and the body together */
} Caller;

typedef struct Listener {
  Session *session;
  int socket, signals;
  int lost_name; /* the file of TOPIC_LOADED, or -1 */
  double due;    /* for on_time */
  char name[SOCKET_NAME_LENGTH + 1], token[TOKEN_LENGTH + 1];
  Caller callers[MAX_CALLERS];
  size_t caller_count;
  enum { CHILD_SILENT, CHILD_RUNNING, CHILD_EXITING } child_state; /* by what it said last */
} Listener;

static void fill_with_random_digits(char *text, size_t length) {
  if (getrandom(text, length, 0) != (ssize_t)length) {
    fail(EXIT_FAILURE, "cannot get random bytes: %s", strerror(errno));
  }
  for (size_t i = 0; i < length; i++) {
    text[i] = "0123456789abcdef"[text[i] & 15];
  }
}

static void start_listening(Listener *listener) {
  static const char prefix[] = "croft-";
  strcpy(listener->name, prefix);
  fill_with_random_digits(listener->name + strlen(prefix), SOCKET_NAME_LENGTH - strlen(prefix));
  fill_with_random_digits(listener->token, TOKEN_LENGTH);
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  memcpy(address.sun_path + 1, listener->name, SOCKET_NAME_LENGTH);
  socklen_t length = offsetof(struct sockaddr_un, sun_path) + 1 + SOCKET_NAME_LENGTH;
  listener->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (listener->socket < 0 || bind(listener->socket, (struct sockaddr *)&address, length) != 0 ||
      listen(listener->socket, SOMAXCONN) != 0) {
    fail(EXIT_FAILURE, "cannot listen for the program's reports: %s", strerror(errno));
  }
}

static ssize_t receive(Caller *caller, void *place, size_t size) {
  DescriptorControl control = control_with(caller->descriptor);
  struct msghdr message = {.msg_iov = &(struct iovec){place, size},
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = caller->descriptor < 0 ? CMSG_LEN(sizeof(int)) : 0};
  ssize_t count = recvmsg(caller->connection, &message, MSG_CMSG_CLOEXEC);
  caller->descriptor = control.descriptor;
  return count;
}

static bool accept_header(const Listener *listener, Caller *caller) {
  const MessageHeader *header = &caller->header;
  if (memcmp(header->token, listener->token, TOKEN_LENGTH) != 0 ||
      header->length > MAX_MESSAGE_LENGTH) {
    return false;
  }
  if (strncmp(header->version, CROFT_VERSION, sizeof header->version) != 0) {
    complain("%s is from another version of Croft; reinstall it", listener->session->library);
    return false;
  }
  caller->body = g_malloc0(header->length + 1);
  return true;
}

static void deliver(Listener *listener, const Caller *caller) {
  Session *session = listener->session;
  struct ucred peer = {0};
  getsockopt(caller->connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
  uint64_t reply = 0;
  Message message = {.sender.pid = peer.pid,
                     .reply = &reply,
                     .topic = (Topic)caller->header.topic,
                     .bytes = caller->body,
                     .length = caller->header.length,
                     .descriptor = caller->descriptor};
  g_autofree char *name = g_strndup(caller->header.program, PROGRAM_NAME_SIZE - 1);
  g_autofree char *printable = text_line(name);
  g_strlcpy(message.sender.program, printable, sizeof message.sender.program);
  Topic topic = message.topic;
  if (peer.pid == session->child && (topic == TOPIC_LOADED || topic == TOPIC_EXITING)) {
    listener->child_state = topic == TOPIC_LOADED ? CHILD_RUNNING : CHILD_EXITING;
  }
  bool shows_code =
      (topic <= TOPIC_EXITING || topic == TOPIC_PROFILE) && proc_is_of_own_namespace();
  uintptr_t last = message.length == sizeof last ? *(const uintptr_t *)message.bytes : UINTPTR_MAX;
  g_autoptr(GPtrArray) files = shows_code ? code_files_note(peer.pid, last) : g_ptr_array_new();
  blind_spots_hear(&session->blind_spots, &message, files);
  if (session->on_message != NULL) {
    session->on_message(session->context, &message);
  }
  DescriptorControl control = control_with(listener->lost_name);
  struct msghdr answer = {
      .msg_iov = &(struct iovec){&reply, sizeof reply},
      .msg_iovlen = 1,
      .msg_control = &control,
      .msg_controllen = topic == TOPIC_LOADED && listener->lost_name >= 0 ? sizeof control : 0};
  sendmsg(caller->connection, &answer, MSG_NOSIGNAL);
}

/* Reads what has arrived. Returns whether more is to come. */
static bool advance(Listener *listener, Caller *caller) {
  for (;;) {
    bool has_header = caller->body != NULL;
    size_t wanted = sizeof(MessageHeader) + (has_header ? caller->header.length : 0);
    if (has_header && caller->received == wanted) {
      deliver(listener, caller);
      return false;
    }
    char *place = has_header ? caller->body + (caller->received - sizeof(MessageHeader))
                             : (char *)&caller->header + caller->received;
    ssize_t count = receive(caller, place, wanted - caller->received);
    if (count <= 0) {
      return count < 0 && (errno == EAGAIN || errno == EINTR);
    }
    caller->received += (size_t)count;
    if (!has_header && caller->received == wanted && !accept_header(listener, caller)) {
      return false;
    }
  }
}

static void hang_up(Listener *listener, size_t index) {
  Caller *caller = &listener->callers[index];
  close(caller->connection);
  close(caller->descriptor);
  g_free(caller->body);
  memmove(caller, caller + 1, (--listener->caller_count - index) * sizeof *caller);
}

/* In the order in which the callers connected. */
static void serve(Listener *listener) {
  for (;;) {
    for (size_t i = 0; i < listener->caller_count; i++) {
      if (!advance(listener, &listener->callers[i])) {
        hang_up(listener, i--);
      }
    }
    int connection = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection < 0) {
      return;
    }
    if (listener->caller_count == MAX_CALLERS) {
      hang_up(listener, 0);
    }
    listener->callers[listener->caller_count++] =
        (Caller){.connection = connection, .descriptor = -1};
  }
}

static int watch_signals(int own_signal) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigaddset(&signals, SIGXFSZ); /* so that a file that may not grow gives an error */
  sigaddset(&signals, own_signal != 0 ? own_signal : SIGCHLD);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  int descriptor = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
  if (descriptor < 0) {
    fail(EXIT_FAILURE, "cannot watch for signals: %s", strerror(errno));
  }
  return descriptor;
}

static void reap_orphans(pid_t child) {
  for (siginfo_t info = {0}; waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
                             info.si_pid != 0 && info.si_pid != child;
       info.si_pid = 0) {
    waitpid(info.si_pid, NULL, WNOHANG);
  }
}

static void wait_and_serve(Listener *listener) {
  Session *session = listener->session;
  struct pollfd watched[2 + MAX_CALLERS] = {{listener->signals, POLLIN, 0},
                                            {listener->socket, POLLIN, 0}};
  for (size_t i = 0; i < listener->caller_count; i++) {
    watched[2 + i] = (struct pollfd){listener->callers[i].connection, POLLIN, 0};
  }
  if (session->on_time != NULL && pace_now() >= listener->due) {
    double period = session->on_time(session->context);
    listener->due = pace_now() + period;
  }
  int milliseconds = 1 + (int)CLAMP(1000 * (listener->due - pace_now()), 0, 1000);
  poll(watched, 2 + listener->caller_count, session->on_time != NULL ? milliseconds : -1);
  serve(listener);
  struct signalfd_siginfo info;
  while (read(listener->signals, &info, sizeof info) == sizeof info) {
    if ((int)info.ssi_signo == session->signal) {
      session->on_signal(session->context);
    }
  }
  reap_orphans(session->child);
}

void session_check_program(const char *path, const char *name) {
  const char *obstacle = program_preload_obstacle(path);
  if (obstacle != NULL) {
    fail(EXIT_USAGE, "cannot inspect '%s': it %s", name, obstacle);
  }
}

static void check_contact(const Listener *listener, const char *name, int status) {
  Session *session = listener->session;
  char lost[PROGRAM_NAME_SIZE] = "";
  if (status != 0 || session->blind_spots.found != NULL) {
    return;
  }
  if (listener->child_state == CHILD_SILENT) {
    blind_spots_add(&session->blind_spots, "'%s' did not load %s, so its blocks cannot be seen",
                    name, basename(session->library));
  } else if (listener->child_state == CHILD_RUNNING && !session->outlasts_contact) {
    blind_spots_add(&session->blind_spots,
                    "'%s' ended without reaching croft; did it enter a sandbox or a network "
                    "namespace, become a daemon, or bypass the C library?",
                    name);
  } else if (!session->outlasts_contact &&
             pread(listener->lost_name, lost, sizeof lost - 1, 0) > 0 && lost[0] != '\0') {
    blind_spots_add(&session->blind_spots,
                    "%s could not reach croft; did it enter a sandbox or a network namespace?",
                    lost);
  }
}

int session_run(Session *session, const char *path, char **argv, GStrv *environment) {
  session_check_program(path, argv[0]);
  g_autofree Listener *listener = g_new0(Listener, 1);
  listener->session = session;
  start_listening(listener);
  const char *library = must_locate_library(session->library);
  g_autofree char *setting = g_strdup_printf("%s %s %d %zu %zu", listener->name, listener->token,
                                             getpid(), session->depth, session->parameter);
  environment_preload(environment, library);
  environment_set(environment, SESSION_VARIABLE, setting);

  setvbuf(stderr, NULL, _IOLBF, BUFSIZ); /* the program's output should not land in mid-line */
  /* Daemons stay the command's descendants, which is what lets it read them under Yama. */
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  session->child = child_start(path, argv, *environment);
  listener->signals = watch_signals(session->signal);
  int file = memfd_create("croft-lost-contact", MFD_CLOEXEC), status;
  listener->lost_name = ftruncate(file, PROGRAM_NAME_SIZE) == 0 ? file : -1;
  while (!child_poll(session->child, &status)) {
    wait_and_serve(listener);
  }
  serve(listener);
  while (listener->caller_count != 0) {
    hang_up(listener, 0);
  }
  close(listener->socket);
  check_contact(listener, argv[0], status);
  return status;
}

void session_exit(const Session *session, int status, bool succeeded) {
  if (status == 0 && (!succeeded || blind_spots_conclude(&session->blind_spots))) {
    exit(EXIT_FAILURE);
  }
  child_exit_like(status);
}
