#ifndef FORERUN_ORDER_H
#define FORERUN_ORDER_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* What a job is started with. */
typedef struct {
  char **arguments;
  char **environment;
  /* The soft limit of open files, or 0 to leave it. */
  long open_files;
  bool ignore_hangup;
  /* 0 for none. */
  double timeout_seconds;
  /* Between SIGTERM and SIGKILL. */
  double grace_seconds;
  /* The tree is ended when the parent dies, and when a signal ends the job. */
  bool leave_nothing;
  /* The run's file in the spool, or empty. */
  char *spool_path;
} order;

/* Exits if the order is cut short. */
order read_order(FILE *from);

/* The job's PID, or minus an errno value. */
pid_t start_job(const order *order);

#endif
