#define _GNU_SOURCE
#include "tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* PF_FORKNOEXEC among the flags in /proc/PID/stat, and the kernel's PID_MAX_LIMIT. */
enum { FORKED_WITHOUT_EXEC = 0x40, PID_LIMIT = 1 << 22 };

typedef struct {
  int parent;
  unsigned flags;
  double ticks;
} process_stat;

typedef struct {
  double resident;
  /* Of mapped files and shared memory. */
  double shared;
} process_pages;

/* By PID: the latest sample that found the process to be none of ours. Such a one is not read again while it lives. */
static uint32_t foreign_at[PID_LIMIT];
static uint32_t sample_number = 1;

static bool read_file(int pid, const char *name, char *text, size_t size) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  int file = open(path, O_RDONLY);
  if (file < 0) return false;
  ssize_t length = read(file, text, size - 1);
  close(file);
  text[length < 0 ? 0 : length] = '\0';
  return length > 0;
}

static bool read_stat(int pid, process_stat *stat) {
  char line[1024];
  double user, system, reaped_user, reaped_system;
  /* The name, in brackets, may itself hold spaces and brackets. */
  const char *fields = read_file(pid, "stat", line, sizeof line) ? strrchr(line, ')') : NULL;
  if (!fields || sscanf(fields, ") %*s %d %*s %*s %*s %*s %u %*s %*s %*s %*s %lf %lf %lf %lf", &stat->parent,
                        &stat->flags, &user, &system, &reaped_user, &reaped_system) != 6)
    return false;
  stat->ticks = user + system + reaped_user + reaped_system;
  return true;
}

static process_pages read_pages(int pid) {
  char line[256];
  process_pages pages = {0};
  if (read_file(pid, "statm", line, sizeof line)) sscanf(line, "%*s %lf %lf", &pages.resident, &pages.shared);
  return pages;
}

/* A forked worker shares its parent's pages until it writes to them. Telling which takes a walk of its page tables. */
static double unshared_bytes(int pid) {
  char text[2048];
  double kibibytes = 0;
  const char *field = read_file(pid, "smaps_rollup", text, sizeof text) ? strstr(text, "Private_Dirty:") : NULL;
  if (field) sscanf(field, "Private_Dirty: %lf", &kibibytes);
  return 1024 * kibibytes;
}

/* What a process that was forked, and has not called exec, adds to its parent's memory. */
static double forked_bytes(int pid, int parent, process_pages pages) {
  /* A child of vfork lives in its parent's memory, and so is exactly as large. */
  if (read_pages(parent).resident == pages.resident) return 0;
  process_stat after;
  double bytes = unshared_bytes(pid);
  return read_stat(pid, &after) && after.flags & FORKED_WITHOUT_EXEC ? bytes : 0;
}

static bool is_known_foreign(int pid) { return foreign_at[pid] && foreign_at[pid] + 1 >= sample_number; }

/* Whether a process with this parent is in the tree. If an ancestor ends meanwhile, the next sample tells. */
static enum { OURS, FOREIGN, UNSURE } kinship(int parent) {
  process_stat stat;
  for (int self = getpid(); parent != self; parent = stat.parent) {
    if (parent <= 1 || is_known_foreign(parent)) return FOREIGN;
    if (!read_stat(parent, &stat)) return UNSURE;
  }
  return OURS;
}

tree_use sample_tree(void) {
  double own_bytes = 0, shared_pages = 0, ticks = 0, page_bytes = (double)sysconf(_SC_PAGESIZE);
  DIR *processes = opendir("/proc");
  if (!processes) return (tree_use){0};
  sample_number++;
  for (struct dirent *entry; (entry = readdir(processes));) {
    int pid = atoi(entry->d_name);
    process_stat stat;
    if (pid <= 0 || pid >= PID_LIMIT) continue;
    int kin = is_known_foreign(pid) ? FOREIGN : read_stat(pid, &stat) ? kinship(stat.parent) : UNSURE;
    if (kin == FOREIGN) foreign_at[pid] = sample_number;
    if (kin != OURS) continue;
    ticks += stat.ticks;
    process_pages pages = read_pages(pid);
    /* A job's processes mostly map the same files, so only the largest amount counts. */
    if (pages.shared > shared_pages) shared_pages = pages.shared;
    if (!(stat.flags & FORKED_WITHOUT_EXEC)) own_bytes += (pages.resident - pages.shared) * page_bytes;
    else own_bytes += forked_bytes(pid, stat.parent, pages);
  }
  closedir(processes);
  return (tree_use){own_bytes + shared_pages * page_bytes, ticks / (double)sysconf(_SC_CLK_TCK)};
}
