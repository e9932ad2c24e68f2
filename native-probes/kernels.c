#define _GNU_SOURCE
#include "kernels.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, PAGES_PER_CLOCK_CHECK = 256, STACK_BYTES = 256 * 1024 };

/* What the threads of one task share. They all start the clock together, so waiting for a CPU counts. */
typedef struct {
  const task *task;
  pthread_mutex_t lock;
  pthread_cond_t all_ready;
  uint32_t unready;
  double setup_deadline;
  double start;
  int error;
} team;

typedef struct {
  team *team;
  pthread_t thread;
  uint32_t index;
  char *buffer;
  uint64_t offset;
  timing *timing;
} member;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

static uint64_t buffer_bytes(const task *task) {
  return task->kind == KIND_MEMORY ? task->share_bytes : PAGE_BYTES;
}

/* Maps the thread's buffer and touches every page, so that no page fault is timed. */
static int prepare(member *self) {
  const task *task = self->team->task;
  uint64_t bytes = buffer_bytes(task);
  char *buffer = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (buffer == MAP_FAILED) return errno;
  self->buffer = buffer;
#ifdef MADV_HUGEPAGE
  madvise(buffer, bytes, MADV_HUGEPAGE);
#endif
  for (uint64_t page = 0; page < bytes / PAGE_BYTES; page++) {
    /* Pages differ, so that a hypervisor cannot merge them. */
    *(volatile uint64_t *)(buffer + page * PAGE_BYTES) = page + 1;
    if ((page + 1) % PAGES_PER_CLOCK_CHECK != 0) continue;
    if (atomic_load(task->stop)) return ECANCELED;
    if (now() > self->team->setup_deadline) return ETIMEDOUT;
  }
  return 0;
}

/* The loops are aligned because one that straddles a cache line runs at half speed on some processors. */
__attribute__((noinline, aligned(64))) static void count_down(uint64_t count) {
#pragma GCC unroll 1
  do __asm__ volatile("" : "+r"(count));
  while (--count != 0);
}

__attribute__((noinline, aligned(64))) static void read_words(const char *from, const char *to, uint64_t stride) {
#pragma GCC unroll 1
  for (; from < to; from += stride) (void)*(const volatile uint64_t *)from;
}

static void walk(member *self, uint64_t count) {
  const task *task = self->team->task;
  while (count > 0) {
    uint64_t steps = smaller(count, (task->share_bytes - self->offset) / task->stride_bytes);
    uint64_t end = self->offset + steps * task->stride_bytes;
    read_words(self->buffer + self->offset, self->buffer + end, task->stride_bytes);
    self->offset = end % task->share_bytes;
    count -= steps;
  }
}

static int read_pages(member *self, uint64_t count) {
  const task *task = self->team->task;
  while (count > 0) {
    ssize_t got = pread(task->fd, self->buffer, PAGE_BYTES, (off_t)(self->index * task->share_bytes + self->offset));
    if (got < 0 && errno == EINTR) continue;
    if (got != PAGE_BYTES) return got < 0 ? errno : EIO;
    self->offset = (self->offset + task->stride_bytes) % task->share_bytes;
    count--;
  }
  return 0;
}

static int measure(member *self) {
  const task *task = self->team->task;
  timing *timing = self->timing;
  int error = 0;
  do {
    uint64_t count = smaller(task->chunk, task->operations - timing->operations);
    if (task->kind == KIND_CPU) count_down(count);
    else if (task->kind == KIND_MEMORY) walk(self, count);
    else error = read_pages(self, count);
    timing->operations += count;
    timing->seconds = now() - self->team->start;
    if (atomic_load(task->stop)) error = ECANCELED;
  } while (!error && timing->operations < task->operations && timing->seconds < task->limit_seconds);
  return error;
}

/* Reports `count` threads as ready, or as failed with `error`, and waits for the rest. Returns the team's error. */
static int arrive(team *team, uint32_t count, int error) {
  pthread_mutex_lock(&team->lock);
  if (error) team->error = error;
  team->unready -= count;
  if (team->unready == 0) {
    team->start = now();
    pthread_cond_broadcast(&team->all_ready);
  }
  while (team->unready > 0) pthread_cond_wait(&team->all_ready, &team->lock);
  error = team->error;
  pthread_mutex_unlock(&team->lock);
  return error;
}

static void *work(void *argument) {
  member *self = argument;
  int error = arrive(self->team, 1, prepare(self));
  return (void *)(intptr_t)(error ? error : measure(self));
}

int run_task(const task *task, timing *timings) {
  member *members = calloc(task->threads, sizeof *members);
  if (!members) return ENOMEM;
  team team = {.task = task, .unready = task->threads, .setup_deadline = now() + task->setup_seconds};
  pthread_mutex_init(&team.lock, NULL);
  pthread_cond_init(&team.all_ready, NULL);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);

  int error = 0;
  uint32_t started = 0;
  while (started < task->threads && !error) {
    members[started] = (member){.team = &team, .index = started, .timing = &timings[started]};
    error = pthread_create(&members[started].thread, &attributes, work, &members[started]);
    if (!error) started++;
  }
  if (error) arrive(&team, task->threads - started, error);
  for (uint32_t index = 0; index < started; index++) {
    void *result;
    pthread_join(members[index].thread, &result);
    if (!error) error = (int)(intptr_t)result;
  }
  /* Unmapping interrupts the other threads, so it waits until none is being timed. */
  for (uint32_t index = 0; index < started; index++)
    if (members[index].buffer) munmap(members[index].buffer, buffer_bytes(task));

  pthread_attr_destroy(&attributes);
  pthread_cond_destroy(&team.all_ready);
  pthread_mutex_destroy(&team.lock);
  free(members);
  return error;
}
