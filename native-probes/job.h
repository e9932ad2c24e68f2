#ifndef FORERUN_JOB_H
#define FORERUN_JOB_H

#include <stdbool.h>
#include <sys/types.h>

/* A job that has started, with all its descendants. */
typedef struct {
  pid_t pid;
  /* -1 once the parent has died. */
  int channel;
  int status;
  bool ended, stopped, paused, timed_out;
  /* Whether the parent has passed on a signal that asks it to stop. */
  bool interrupted;
  /* Whether any descendant is left. */
  bool has_children;
  /* Only a job with a timeout is ever asked whether it is stuck. */
  bool counts_io;
  /* The time that it has run, without stops and pauses. */
  double seconds;
  double cpu_seconds, bytes, peak_bytes, io_bytes;
  /* How much of `seconds`, up to `measured_at`, the tree held a daemon's client. */
  double client_seconds, measured_at;
  /* When the tree was asked to end, or 0. */
  double ending_since;
} job;

/* Sends a signal to the whole tree or, where that cannot be seen, to the job's own process. */
void signal_job(const job *job, int number);

void set_paused(job *job, bool paused);

/* Sends SIGTERM. What starts after this is left to tidy up until the grace period is over. */
void ask_to_end(job *job);

/* Takes note of the children that have stopped, continued or ended. */
void reap(job *job);

/* Brings CPU time, memory and I/O up to date. */
void measure(job *job);

/* Seconds on the monotonic clock. */
double now(void);

/* The CPU time of this process itself. */
double own_cpu_seconds(void);

#endif
