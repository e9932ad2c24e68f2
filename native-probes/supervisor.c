/*
 * Runs one job and does what Node cannot: tells how it really ended, how long it ran and what its whole process tree
 * uses, pauses or ends that tree, and keeps its timeout if Node is killed.
 * It is a program of its own because a child of Node starts with Node's memory counted as its peak.
 *
 * Usage: supervisor CHANNEL [again]. From that socket it reads an order and then requests, and to it it writes lines
 * of report. All are described in src/jobs/command/supervised.ts. With `again`, it then takes the next order.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "job.h"
#include "order.h"
#include "tree.h"

/* The tree is sampled every 20 ms, or so seldom that sampling takes at most 1 % of a core. */
static const double SHORTEST_PAUSE = 0.02, PAUSE_PER_SAMPLING_SECOND = 100;
/* Samples are reported ten times a second at first, and once a second from 20 s on. */
static const double SHORTEST_REPORT_PAUSE = 0.1, LONGEST_REPORT_PAUSE = 1, REPORT_PAUSE_PER_SECOND = 0.05;
/* Growing memory is reported at once, since a kill for lack of it may take this process and its parent too. */
static const double REPORTED_GROWTH = 1.1;
/* A process stuck in the kernel outlasts even SIGKILL. */
static const double GIVE_UP_SECONDS = 3;

static volatile sig_atomic_t continued;

static void on_signal(int number) {
  if (number == SIGCONT) continued = 1;
}

static bool is_pending(int number) {
  sigset_t pending;
  return !sigpending(&pending) && sigismember(&pending, number);
}

/* Sleeps until a child changes state, this process is continued, or `channel` (unless -1) can be read: then true. */
static bool pause_for(double seconds, int channel) {
  sigset_t others;
  sigfillset(&others);
  sigdelset(&others, SIGCHLD);
  sigdelset(&others, SIGCONT);
  fd_set readable;
  FD_ZERO(&readable);
  if (channel >= 0) FD_SET(channel, &readable);
  struct timespec time = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
  int ready = pselect(channel + 1, &readable, NULL, NULL, &time, &others);
  /* A pause that ran out in the same moment leaves the signal undelivered. */
  if (is_pending(SIGCONT)) continued = 1;
  return ready > 0;
}

/* Whether this process has been sent the signal since it last looked. */
static bool take_signal(int number) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, number);
  return is_pending(number) && sigwait(&one, &number) == 0;
}

/* A signal from the terminal, or one sent to the whole group, came here too and has reached the job already. */
static void relay(job *job, int number) {
  if (number == SIGINT || number == SIGQUIT || number == SIGTERM) job->interrupted = true;
  bool to_group = take_signal(number);
  if (!job->ended && !(to_group && getpgid(job->pid) == getpgrp())) kill(job->pid, number);
}

static void take_request(job *job, const order *order) {
  char request;
  if (read(job->channel, &request, 1) != 1) {
    job->channel = -1;
    request = order->leave_nothing ? 'e' : 'r';
  }
  if (request == 'e') ask_to_end(job);
  else if (request == 'p' || request == 'r') set_paused(job, request == 'p');
  else relay(job, request);
}

/* A parent that is not reading misses the sample, and does not hold this process up. */
static void report_sample(const job *job, const order *order) {
  char line[256];
  /* Where the tree cannot be seen, only the time is known. */
  int length = sees_tree() ? snprintf(line, sizeof line,
                                      "sample {\"seconds\":%.3f,\"cpuSeconds\":%.3f,\"peakMemory\":%.0f,"
                                      "\"clientSeconds\":%.3f,\"memory\":%.0f,\"ioBytes\":%.0f}\n",
                                      job->seconds, job->cpu_seconds, job->peak_bytes, job->client_seconds, job->bytes,
                                      job->io_bytes)
                           : snprintf(line, sizeof line, "sample {\"seconds\":%.3f}\n", job->seconds);
  if (job->channel >= 0) send(job->channel, line, (size_t)length, MSG_DONTWAIT);
  /* With the parent dead, this tells the hosts and containers that share the spool that the run goes on. */
  else utimensat(AT_FDCWD, order->spool_path, NULL, 0);
}

static double clamp(double value, double least, double most) {
  return value < least ? least : value > most ? most : value;
}

static bool group_was_told_to_stop(void) {
  return is_pending(SIGINT) || is_pending(SIGQUIT) || is_pending(SIGTERM);
}

static bool was_interrupted(const job *job) {
  return WIFSIGNALED(job->status) || group_was_told_to_stop() || is_pending(SIGHUP);
}

/* Returns when the job has ended and, if its tree was asked to end, when all of that has. */
static void follow(job *job, const order *order, double start) {
  double next_sample = start + SHORTEST_PAUSE, next_report = 0, reported_bytes = 0;
  for (double awake = start;;) {
    bool held = job->stopped || job->paused;
    double pause = clamp(next_sample - awake, 0, job->ending_since ? SHORTEST_PAUSE : LONGEST_REPORT_PAUSE);
    if (order->timeout_seconds && !held && !job->timed_out && !job->ending_since)
      pause = clamp(order->timeout_seconds - job->seconds, 0, pause);
    double before_pause = now();
    bool asked = pause_for(pause, job->channel);
    double asleep_since = awake;
    awake = now();
    /* After SIGSTOP to the whole group, this process has overslept by as long as the job was stopped. */
    double ran_until = continued && awake > before_pause + pause ? before_pause + pause : awake;
    /* A job that lingers after its timeout has not run for longer because of it. */
    if (!held && !job->ended && !job->timed_out) job->seconds += ran_until - asleep_since;
    continued = 0;

    reap(job);
    if (asked) take_request(job, order);
    if (job->ended && job->has_children && order->leave_nothing && was_interrupted(job)) ask_to_end(job);
    double ending_for = job->ending_since ? awake - job->ending_since : -1;
    if (job->ended && (ending_for < 0 || !job->has_children)) return;
    if (ending_for >= order->grace_seconds + GIVE_UP_SECONDS) return;
    if (ending_for >= order->grace_seconds) signal_job(job, SIGKILL);
    if (order->timeout_seconds && job->seconds >= order->timeout_seconds && !job->ending_since) {
      if (!job->timed_out && job->channel >= 0) send(job->channel, "timeout\n", 8, MSG_DONTWAIT);
      job->timed_out = true;
      /* Without procfs the parent can find more of the tree, as long as the job is alive. */
      if (sees_tree() || job->channel < 0) ask_to_end(job);
    }
    if (awake < next_sample) continue;

    double cpu_before = own_cpu_seconds() - walk_seconds();
    measure(job);
    double cost = own_cpu_seconds() - walk_seconds() - cpu_before;
    next_sample = awake + clamp(cost * PAUSE_PER_SAMPLING_SECOND, SHORTEST_PAUSE, 60);
    bool has_grown = job->bytes > REPORTED_GROWTH * reported_bytes;
    if ((job->seconds < next_report && !has_grown) || job->ended) continue;
    report_sample(job, order);
    reported_bytes = job->bytes;
    next_report =
        job->seconds + clamp(REPORT_PAUSE_PER_SECOND * job->seconds, SHORTEST_REPORT_PAUSE, LONGEST_REPORT_PAUSE);
  }
}

/* The spool hears first, since the parent can die at any moment before it has stored the run. */
static void report_end(const job *job, const order *order) {
  char json[256];
  int signal = !job->ended ? SIGKILL : WIFSIGNALED(job->status) ? WTERMSIG(job->status) : 0;
  bool told_to_stop = job->interrupted || job->ending_since || group_was_told_to_stop();
  size_t length = (size_t)snprintf(json, sizeof json,
                                   "{\"seconds\":%.6f,\"cpuSeconds\":%.6f,\"peakMemory\":%.0f,\"clientSeconds\":%.3f,"
                                   "\"%s\":%d,\"timedOut\":%s,\"stopped\":%s}",
                                   job->seconds, job->cpu_seconds, job->peak_bytes, job->client_seconds,
                                   signal ? "signalNumber" : "exitCode", signal ? signal : WEXITSTATUS(job->status),
                                   job->timed_out ? "true" : "false", told_to_stop ? "true" : "false");
  char *path;
  if (*order->spool_path && asprintf(&path, "%s.end", order->spool_path) > 0) {
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file >= 0 && (write(file, json, length) != (ssize_t)length || close(file) != 0)) unlink(path);
  }
  if (job->channel >= 0) dprintf(job->channel, "end %s\n", json);
}

/*
 * Returns in a new child for each order, since the kernel's counts for a process cannot be reset. It ends when one
 * leaves a process behind, whose output would mix with the next job's.
 */
static void fork_for_each_order(int channel) {
  for (pid_t child; (child = fork()) != 0;) {
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0 || write(channel, "free\n", 5) < 0) exit(EXIT_FAILURE);
  }
}

int main(int count, char **arguments) {
  /* Signals for the job's group must neither end nor stop this process. */
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
  struct sigaction wake = {.sa_handler = on_signal};
  sigaction(SIGCHLD, &wake, NULL);
  sigaction(SIGCONT, &wake, NULL);
  int channel = count >= 2 ? atoi(arguments[1]) : -1;
  if (count == 3) fork_for_each_order(channel);
  bool adopts = false;
#ifdef __linux__
  /* Orphans come here and not to init, so that they are counted, and ended with the rest. Emulators refuse. */
  adopts = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
#endif
  FILE *orders = channel < FD_SETSIZE ? fdopen(channel, "r") : NULL;
  if (!orders) return EXIT_FAILURE;
  fcntl(channel, F_SETFD, FD_CLOEXEC);
  fcntl(channel, F_SETFL, 0);
  order order = read_order(orders);
  if (write(channel, "ready\n", 6) < 0) return EXIT_FAILURE;

  /* The job was not there to get these, so they are still to be passed on. */
  for (int number = 1; number < 32; number++) take_signal(number);
  double start = now();
  job job = {.pid = start_job(&order), .channel = channel, .counts_io = order.timeout_seconds > 0};
  dprintf(channel, "started %d %d\n", (int)job.pid, adopts && sees_tree());
  if (job.pid < 0) return EXIT_SUCCESS;
  follow(&job, &order, start);
  measure(&job);
  report_end(&job, &order);
  return adopts && !job.has_children ? EXIT_SUCCESS : EXIT_FAILURE;
}
