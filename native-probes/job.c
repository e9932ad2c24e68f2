/* Signals and measures a running job. */
#define _GNU_SOURCE
#include "job.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include "tree.h"

static double clock_seconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

double now(void) { return clock_seconds(CLOCK_MONOTONIC); }

double own_cpu_seconds(void) { return clock_seconds(CLOCK_PROCESS_CPUTIME_ID); }

void signal_job(const job *job, int number) {
  if (sees_tree()) signal_tree(number);
  else if (!job->ended) kill(job->pid, number);
}

void set_paused(job *job, bool paused) {
  if (job->paused == paused || job->ending_since) return;
  job->paused = paused;
  /* Further rounds catch the children that were born during the first. */
  for (int round = 0; round < (paused ? 3 : 1); round++) signal_job(job, paused ? SIGSTOP : SIGCONT);
}

void ask_to_end(job *job) {
  if (job->ending_since) return;
  job->ending_since = now();
  job->paused = false;
  signal_job(job, SIGTERM);
  signal_job(job, SIGCONT);
}

void reap(job *job) {
  int status;
  pid_t child;
  while ((child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0) {
    if (child != job->pid || job->ended) continue;
    job->stopped = WIFSTOPPED(status);
    job->ended = WIFEXITED(status) || WIFSIGNALED(status);
    job->status = status;
  }
  job->has_children = child == 0;
}

static double seconds_of(struct timeval time) { return (double)time.tv_sec + (double)time.tv_usec / 1e6; }

void measure(job *job) {
  tree tree = {0};
  if (job->has_children) tree = list_tree(job->seconds < 1);
  struct rusage reaped;
  getrusage(RUSAGE_CHILDREN, &reaped);
  double cpu_seconds = seconds_of(reaped.ru_utime) + seconds_of(reaped.ru_stime);
  bool has_client = false;
  for (size_t index = 0; index < tree.count; index++) {
    cpu_seconds += tree.members[index].cpu_seconds;
    has_client |= tree.members[index].is_client;
  }
  if (has_client) job->client_seconds += job->seconds - job->measured_at;
  job->measured_at = job->seconds;
  /* A child that is reaped during the listing is missed. */
  if (cpu_seconds > job->cpu_seconds) job->cpu_seconds = cpu_seconds;
#ifdef __APPLE__
  double largest_process = (double)reaped.ru_maxrss;
#else
  double largest_process = 1024.0 * (double)reaped.ru_maxrss;
#endif
  job->bytes = tree.count ? tree_memory(tree, job->seconds) : 0;
  if (job->bytes > job->peak_bytes) job->peak_bytes = job->bytes;
  if (largest_process > job->peak_bytes) job->peak_bytes = largest_process;
  job->io_bytes = 0;
  for (size_t index = 0; job->counts_io && index < tree.count; index++) {
    char text[512];
    if (!read_file(tree.members[index].pid, "io", text, sizeof text)) continue;
    job->io_bytes += field_of(text, "rchar:") + field_of(text, "wchar:") + field_of(text, "read_bytes:") +
                     field_of(text, "write_bytes:");
  }
}
