/*
 * The memory of a process tree. A process's resident size is cheap to read, and right unless it shares pages with
 * another. For those that may, the proportional set size (PSS) is summed. That takes a walk of their page tables,
 * so it is done less often.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "tree.h"

/* Sharing less than this, as a subshell does, is not worth a walk. */
static const double LEAST_SHARED_BYTES = 2 << 20;
/* Walks take up to a tenth of a core at first, so that a short job's peak is seen, and 1 % from 18 s on. */
static const double FIRST_PAUSE_PER_WALK = 10, LAST_PAUSE_PER_WALK = 100, PAUSE_GROWTH_PER_SECOND = 5;
static const double SHORTEST_WALK_PAUSE = 0.1;
enum { MOST_MEMORY_FILES = 1024, MOST_VFORK_FAULTS = 8 };

typedef struct {
  double anonymous, file, shared;
  bool may_share;
} resident;

static double larger(double one, double other) { return one > other ? one : other; }
static double smaller(double one, double other) { return one < other ? one : other; }

static resident read_resident(int pid) {
  char text[8192];
  if (!read_file(pid, "status", text, sizeof text)) return (resident){0};
  double file = 1024 * field_of(text, "RssFile:"), shared = 1024 * field_of(text, "RssShmem:");
  return (resident){1024 * field_of(text, "VmRSS:") - file - shared, file, shared, shared > LEAST_SHARED_BYTES};
}

static int by_pid(const void *pid, const void *other) { return *(const int *)pid - ((const member *)other)->pid; }

static member *parent_of(tree tree, const member *child) {
  return bsearch(&child->parent, tree.members, tree.count, sizeof *child, by_pid);
}

/* Marks each large forked process, and its ancestors as far back as the last exec. */
static void mark_forks(tree tree, resident *sizes) {
  for (size_t index = 0; index < tree.count; index++) {
    member *each = &tree.members[index], *parent = parent_of(tree, each);
    resident *size = &sizes[index];
    if (!each->forked || size->anonymous < LEAST_SHARED_BYTES) continue;
    /* A child of vfork lives in its parent's memory, and so is exactly as large without having touched any. */
    resident *parents = parent ? &sizes[parent - tree.members] : NULL;
    if (each->page_faults <= MOST_VFORK_FAULTS && parents && parents->anonymous == size->anonymous &&
        parents->file == size->file) {
      *size = (resident){0};
      continue;
    }
    size->may_share = true;
    while (each->forked && (each = parent_of(tree, each)) && !sizes[each - tree.members].may_share)
      sizes[each - tree.members].may_share = true;
  }
}

static resident read_proportional(const member *member, resident size) {
  char text[2048];
  /* Another user's process does not tell. Most of a forked one is then taken to be its parent's. */
  if (!read_file(member->pid, "smaps_rollup", text, sizeof text)) return member->forked ? (resident){0} : size;
  /* Before Linux 5.3 the kinds are not told apart. */
  if (!strstr(text, "Pss_Anon:")) return (resident){.anonymous = 1024 * field_of(text, "Pss:")};
  return (resident){.anonymous = 1024 * field_of(text, "Pss_Anon:"), .shared = 1024 * field_of(text, "Pss_Shmem:")};
}

/* Open files that live in memory (memfd, /dev/shm). Unless they are mapped, no process's size includes them. */
static double memory_file_bytes(tree tree) {
  static struct {
    dev_t device;
    ino_t inode;
  } seen[MOST_MEMORY_FILES];
  size_t count = 0;
  double bytes = 0;
  for (size_t index = 0; index < tree.count; index++) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", tree.members[index].pid);
    DIR *files = opendir(path);
    if (!files) continue;
    for (struct dirent *entry; count < MOST_MEMORY_FILES && (entry = readdir(files));) {
      char target[16] = {0};
      struct stat file;
      if (readlinkat(dirfd(files), entry->d_name, target, sizeof target - 1) < 0) continue;
      if (strncmp(target, "/memfd:", 7) && strncmp(target, "/dev/shm/", 9)) continue;
      if (fstatat(dirfd(files), entry->d_name, &file, 0) != 0) continue;
      size_t place = 0;
      while (place < count && (seen[place].inode != file.st_ino || seen[place].device != file.st_dev)) place++;
      if (place < count) continue;
      seen[count].device = file.st_dev;
      seen[count++].inode = file.st_ino;
      bytes += 512 * (double)file.st_blocks;
    }
    closedir(files);
  }
  return bytes;
}

/* What the latest walk found: the PSS of those that may share, and memory files beyond what they have mapped. */
static double proportional_bytes, unmapped_bytes;
static double next_walk, walked_seconds;

double walk_seconds(void) { return walked_seconds; }

static void walk(tree tree, resident *sizes, double seconds) {
  clock_t before = clock();
  for (size_t index = 0; index < tree.count; index++)
    if (sizes[index].may_share) sizes[index] = read_proportional(&tree.members[index], sizes[index]);
    else sizes[index] = (resident){0};
  double anonymous = 0, shared = 0;
  for (size_t index = 0; index < tree.count; index++) {
    member *each = &tree.members[index], after;
    /* One that has ended or called exec meanwhile left its pages to those read after it. */
    if (sizes[index].anonymous + sizes[index].shared == 0 || read_resident(each->pid).anonymous == 0 ||
        !read_member(each->pid, &after) || after.forked != each->forked)
      continue;
    anonymous += sizes[index].anonymous;
    shared += sizes[index].shared;
  }
  proportional_bytes = anonymous + shared;
  unmapped_bytes = larger(0, memory_file_bytes(tree) - shared);
  double pause_per_walk = smaller(LAST_PAUSE_PER_WALK, FIRST_PAUSE_PER_WALK + PAUSE_GROWTH_PER_SECOND * seconds);
  double cost = (double)(clock() - before) / CLOCKS_PER_SEC;
  walked_seconds += cost;
  next_walk = seconds + larger(SHORTEST_WALK_PAUSE, pause_per_walk * cost);
}

double tree_memory(tree tree, double seconds) {
  resident *sizes = calloc(tree.count + 1, sizeof *sizes);
  if (!sizes) return 0;
  for (size_t index = 0; index < tree.count; index++) sizes[index] = read_resident(tree.members[index].pid);
  mark_forks(tree, sizes);
  double unshared = 0, files = 0, largest_sharer = 0, all_sharers = 0;
  for (size_t index = 0; index < tree.count; index++) {
    double bytes = sizes[index].anonymous + sizes[index].shared;
    /* A job's processes mostly map the same files, so only the largest amount counts. */
    files = larger(files, sizes[index].file);
    if (sizes[index].may_share) largest_sharer = larger(largest_sharer, bytes);
    *(sizes[index].may_share ? &all_sharers : &unshared) += bytes;
  }
  if (seconds >= next_walk) walk(tree, sizes, seconds);
  free(sizes);
  /* The walk may be old, so it is held between what the sharers must and can take now. */
  proportional_bytes = smaller(proportional_bytes, all_sharers);
  return unshared + files + larger(largest_sharer, proportional_bytes) + unmapped_bytes;
}
