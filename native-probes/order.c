/* Reads an order, which src/jobs/command/supervised.ts writes, and starts its job. */
#define _GNU_SOURCE
#include "order.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

static char *read_string(FILE *from) {
  char *text = NULL;
  size_t size = 0;
  if (getdelim(&text, &size, '\0', from) < 0) exit(EXIT_FAILURE);
  return text;
}

/* Room before a list, for a shell's arguments. */
enum { SPARE_PLACES = 3 };

static char **read_strings(FILE *from) {
  size_t count = strtoul(read_string(from), NULL, 10);
  char **strings = calloc(SPARE_PLACES + count + 1, sizeof *strings);
  if (!strings) exit(EXIT_FAILURE);
  strings += SPARE_PLACES;
  for (size_t index = 0; index < count; index++) strings[index] = read_string(from);
  return strings;
}

order read_order(FILE *from) {
  order order;
  order.spool_path = read_string(from);
  order.open_files = atol(read_string(from));
  order.ignore_hangup = atoi(read_string(from));
  order.timeout_seconds = atof(read_string(from));
  order.grace_seconds = atof(read_string(from));
  order.leave_nothing = atoi(read_string(from));
  order.arguments = read_strings(from);
  order.environment = read_strings(from);
  return order;
}

/* In the child: becomes the job, or writes the reason why it cannot to `failure`. */
static void become_job(const order *order, int failure) {
  struct rlimit files;
  if (order->open_files && getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = (rlim_t)order->open_files;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  if (order->ignore_hangup) signal(SIGHUP, SIG_IGN);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  environ = order->environment;
  execvp(order->arguments[0], order->arguments);
  int error = errno;
  if (error == ENOEXEC) {
    /* A script without a #! line. Unlike other C libraries, musl does not hand it to the shell. */
    char **shell = order->arguments - SPARE_PLACES;
    shell[0] = "sh", shell[1] = "-c", shell[2] = "exec \"$0\" \"$@\"";
    execv("/bin/sh", shell);
  }
  _exit(write(failure, &error, sizeof error) < 0 ? 126 : 127);
}

pid_t start_job(const order *order) {
  int failure[2], error = 0;
  if (pipe(failure) != 0) return -errno;
  for (int end = 0; end < 2; end++) fcntl(failure[end], F_SETFD, FD_CLOEXEC);
  pid_t job = fork();
  if (job < 0) return -errno;
  if (job == 0) become_job(order, failure[1]);
  close(failure[1]);
  if (read(failure[0], &error, sizeof error) != sizeof error) return job;
  waitpid(job, NULL, 0);
  return -error;
}
