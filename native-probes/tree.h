#ifndef FORERUN_TREE_H
#define FORERUN_TREE_H

#include <stdbool.h>
#include <stddef.h>

/* One living descendant of this process. */
typedef struct {
  int pid;
  int parent;
  /* It was forked and has not called exec, so it may share its parent's pages. */
  bool forked;
  unsigned long long page_faults;
  /* It asks a daemon, or another machine, to do its work. */
  bool is_client;
  /* Its own, and those of the children that it has reaped. */
  double cpu_seconds;
} member;

/* Sorted by PID, and valid until the tree is listed again. */
typedef struct {
  member *members;
  size_t count;
} tree;

/* Whether descendants can be found, which takes the procfs of this process's own PID namespace. */
bool sees_tree(void);

/* With `recent_only`, PIDs below this process's are passed over. They are older, unless PIDs have just wrapped round. */
tree list_tree(bool recent_only);

/* Sends a signal to every descendant. */
void signal_tree(int number);

bool read_member(int pid, member *member);

/* Reads /proc/PID/NAME. */
bool read_file(int pid, const char *name, char *text, size_t size);

/* The number after `key`, or 0. */
double field_of(const char *text, const char *key);

/* Resident memory in bytes, with pages that the members share counted once. `seconds` is the job's age. */
double tree_memory(tree tree, double seconds);

/* The CPU time so far of the slow part of `tree_memory`, which paces itself. */
double walk_seconds(void);

#endif
