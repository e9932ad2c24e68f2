/*
 * Runs one job and reports what Node cannot see: how it really ended, how long it ran, and what its whole process
 * tree used. It is a program of its own because a child of Node starts with Node's memory counted as its peak.
 *
 * Usage: supervisor CHANNEL. From that descriptor it reads an order, and to it it writes lines of report. Both are
 * described in src/jobs/command/supervised.ts.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "tree.h"

extern char **environ;

/* The tree is sampled every 20 ms, or so seldom that sampling takes at most 1 % of a core. */
static const double SHORTEST_PAUSE = 0.02, PAUSE_PER_SAMPLING_SECOND = 100;

typedef struct {
  char **arguments;
  char **environment;
  /* The soft limit of open files, or 0 to leave it. */
  long open_files;
  bool ignore_hangup;
} order;

static double clock_seconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double now(void) { return clock_seconds(CLOCK_MONOTONIC); }

static char *read_string(FILE *from) {
  char *text = NULL;
  size_t size = 0;
  if (getdelim(&text, &size, '\0', from) < 0) exit(EXIT_FAILURE);
  return text;
}

static char **read_strings(FILE *from) {
  size_t count = strtoul(read_string(from), NULL, 10);
  char **strings = calloc(count + 1, sizeof *strings);
  if (!strings) exit(EXIT_FAILURE);
  for (size_t index = 0; index < count; index++) strings[index] = read_string(from);
  return strings;
}

static order read_order(FILE *from) {
  order order;
  order.open_files = atol(read_string(from));
  order.ignore_hangup = atoi(read_string(from));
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
  _exit(write(failure, &error, sizeof error) < 0 ? 126 : 127);
}

/* The job's PID, or minus an errno value. */
static pid_t start_job(const order *order) {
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

static volatile sig_atomic_t continued;

static void on_signal(int number) {
  if (number == SIGCONT) continued = 1;
}

/* Sleeps until a child changes state or this process is continued. Every other signal stays blocked. */
static void pause_for(double seconds) {
  sigset_t others;
  sigfillset(&others);
  sigdelset(&others, SIGCHLD);
  sigdelset(&others, SIGCONT);
  struct timespec time = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
  pselect(0, NULL, NULL, NULL, &time, &others);
  /* A pause that ran out in the same moment leaves the signal undelivered. */
  sigset_t pending;
  if (!sigpending(&pending) && sigismember(&pending, SIGCONT)) continued = 1;
}

typedef struct {
  int status;
  double end;
  double stopped_seconds;
  double peak_bytes;
} ending;

static ending follow(pid_t job, double start) {
  ending ending = {0};
  bool stopped = false;
  for (double next_sample = start + SHORTEST_PAUSE, awake = start;;) {
    pause_for(next_sample > awake ? next_sample - awake : 0);
    double asleep_since = awake;
    awake = now();
    /* The second case is SIGSTOP to the whole group, which this process sleeps through as well. */
    if (stopped) ending.stopped_seconds += awake - asleep_since;
    else if (continued && awake > next_sample) ending.stopped_seconds += awake - next_sample;
    continued = 0;

    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
      if (child != job) continue;
      stopped = WIFSTOPPED(status);
      if (!WIFEXITED(status) && !WIFSIGNALED(status)) continue;
      ending.status = status;
      ending.end = awake;
    }
    if (ending.end) return ending;
    if (awake < next_sample) continue;

    double cpu_before = clock_seconds(CLOCK_PROCESS_CPUTIME_ID), bytes = sample_tree().bytes;
    double pause = (clock_seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_before) * PAUSE_PER_SAMPLING_SECOND;
    if (bytes > ending.peak_bytes) ending.peak_bytes = bytes;
    next_sample = awake + (pause > SHORTEST_PAUSE ? pause : SHORTEST_PAUSE);
  }
}

static double seconds_of(struct timeval time) { return (double)time.tv_sec + (double)time.tv_usec / 1e6; }

int main(int count, char **arguments) {
  /* Signals for the job's group must neither end nor stop this process. */
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
  struct sigaction wake = {.sa_handler = on_signal};
  sigaction(SIGCHLD, &wake, NULL);
  sigaction(SIGCONT, &wake, NULL);
#ifdef __linux__
  /* Orphans come here and not to init, so that what they use is counted. */
  prctl(PR_SET_CHILD_SUBREAPER, 1);
#endif
  int channel = count == 2 ? atoi(arguments[1]) : -1;
  FILE *orders = fdopen(channel, "r");
  if (!orders) return EXIT_FAILURE;
  fcntl(channel, F_SETFD, FD_CLOEXEC);
  fcntl(channel, F_SETFL, 0);
  order order = read_order(orders);

  double start = now();
  pid_t job = start_job(&order);
  dprintf(channel, "%d\n", (int)job);
  if (job < 0) return EXIT_SUCCESS;
  ending ending = follow(job, start);

  struct rusage reaped;
  getrusage(RUSAGE_CHILDREN, &reaped);
#ifdef __APPLE__
  double largest_process = (double)reaped.ru_maxrss;
#else
  double largest_process = 1024.0 * (double)reaped.ru_maxrss;
#endif
  dprintf(channel, "%d %d %.6f %.6f %.0f\n", WIFEXITED(ending.status) ? WEXITSTATUS(ending.status) : 0,
          WIFSIGNALED(ending.status) ? WTERMSIG(ending.status) : 0, ending.end - start - ending.stopped_seconds,
          seconds_of(reaped.ru_utime) + seconds_of(reaped.ru_stime) + sample_tree().cpu_seconds,
          ending.peak_bytes > largest_process ? ending.peak_bytes : largest_process);
  return EXIT_SUCCESS;
}
