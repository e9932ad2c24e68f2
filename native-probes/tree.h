#ifndef FORERUN_TREE_H
#define FORERUN_TREE_H

typedef struct {
  /* Resident memory, with pages that the processes share counted once. */
  double bytes;
  /* Of these processes, and of the children that they have reaped. */
  double cpu_seconds;
} tree_use;

/* What the living descendants of this process use now. Nothing on a system without Linux's procfs. */
tree_use sample_tree(void);

#endif
