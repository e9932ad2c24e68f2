#ifndef FORERUN_KERNELS_H
#define FORERUN_KERNELS_H

#include <stdatomic.h>
#include <stdint.h>

/* Numbered as PROBE_KINDS in src/core/run.ts. */
typedef enum { KIND_CPU, KIND_MEMORY, KIND_DISK } kind;

/* The fields are those of Task in src/probe/plan.ts, where they are described. */
typedef struct {
  kind kind;
  uint32_t threads;
  uint64_t operations;
  uint64_t chunk;
  uint64_t share_bytes;
  uint64_t stride_bytes;
  double limit_seconds;
  double setup_seconds;
  int fd;
  /* Set from another thread to end the task early. */
  atomic_int *stop;
} task;

typedef struct {
  double seconds;
  uint64_t operations;
} timing;

/* Runs a task on threads of its own and fills one timing for each. Returns 0 or an errno value. */
int run_task(const task *task, timing *timings);

#endif
