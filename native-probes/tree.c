/* Finds and signals the descendants of this process. */
#define _GNU_SOURCE
#include "tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* PF_FORKNOEXEC among the flags in /proc/PID/stat, and the kernel's PID_MAX_LIMIT. */
enum { FORKED_WITHOUT_EXEC = 0x40, PID_LIMIT = 1 << 22 };

/* By PID: the latest listing that found the process to be none of ours. Such a one is not read again while it lives. */
static uint32_t foreign_at[PID_LIMIT];
static uint32_t listing_number = 1;

bool read_file(int pid, const char *name, char *text, size_t size) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  int file = open(path, O_RDONLY);
  if (file < 0) return false;
  ssize_t length = read(file, text, size - 1);
  close(file);
  text[length < 0 ? 0 : length] = '\0';
  return length > 0;
}

double field_of(const char *text, const char *key) {
  const char *field = strstr(text, key);
  return field ? (double)strtoull(field + strlen(key), NULL, 10) : 0;
}

/* As /proc/PID/stat shows them. */
static const char *const CLIENTS[] = {"(docker)", "(docker-compose)", "(podman-remote)", "(nerdctl)", "(ctr)", "(crictl)",
                                      "(buildctl)", "(kubectl)", "(oc)", "(lxc)", "(incus)", "(systemd-run)", "(srun)",
                                      "(sbatch)", "(bazel)", "(bazelisk)", "(buck2)", "(mvnd)"};

static bool is_client(const char *name) {
  for (size_t index = 0; name && index < sizeof CLIENTS / sizeof *CLIENTS; index++)
    if (!strncmp(name, CLIENTS[index], strlen(CLIENTS[index]))) return true;
  return false;
}

bool read_member(int pid, member *member) {
  char line[1024];
  unsigned flags;
  unsigned long long user, system, reaped_user, reaped_system;
  /* The name, in brackets, may itself hold spaces and brackets. */
  const char *fields = read_file(pid, "stat", line, sizeof line) ? strrchr(line, ')') : NULL;
  if (!fields || sscanf(fields, ") %*s %d %*s %*s %*s %*s %u %llu %*s %*s %*s %llu %llu %llu %llu", &member->parent,
                        &flags, &member->page_faults, &user, &system, &reaped_user, &reaped_system) != 7)
    return false;
  member->pid = pid;
  member->is_client = is_client(strchr(line, '('));
  member->forked = flags & FORKED_WITHOUT_EXEC;
  member->cpu_seconds = (double)(user + system + reaped_user + reaped_system) / (double)sysconf(_SC_CLK_TCK);
  return true;
}

bool sees_tree(void) {
  char self[16] = {0};
  return readlink("/proc/self", self, sizeof self - 1) > 0 && atoi(self) == getpid();
}

static bool is_known_foreign(int pid) { return foreign_at[pid] && foreign_at[pid] + 1 >= listing_number; }

/* Whether a process with this parent is in the tree. If an ancestor ends meanwhile, the next listing tells. */
static enum { OURS, FOREIGN, UNSURE } kinship(int parent, int self) {
  for (member ancestor; parent != self; parent = ancestor.parent) {
    if (parent <= 1 || is_known_foreign(parent)) return FOREIGN;
    if (!read_member(parent, &ancestor)) return UNSURE;
  }
  return OURS;
}

tree list_tree(bool recent_only) {
  static member *members;
  static size_t room;
  size_t count = 0;
  DIR *processes = sees_tree() ? opendir("/proc") : NULL;
  if (!processes) return (tree){0};
  listing_number++;
  int self = getpid();
  for (struct dirent *entry; (entry = readdir(processes));) {
    int pid = atoi(entry->d_name);
    member found;
    if (pid <= (recent_only ? self : 0) || pid >= PID_LIMIT) continue;
    int kin = is_known_foreign(pid) ? FOREIGN : read_member(pid, &found) ? kinship(found.parent, self) : UNSURE;
    if (kin == FOREIGN) foreign_at[pid] = listing_number;
    if (kin != OURS) continue;
    if (count == room) {
      member *larger = realloc(members, (2 * room + 16) * sizeof *members);
      if (!larger) break;
      members = larger;
      room = 2 * room + 16;
    }
    members[count++] = found;
  }
  closedir(processes);
  return (tree){members, count};
}

void signal_tree(int number) {
  /* A PID that was foreign may have been reused, so nothing is taken as known. */
  listing_number++;
  tree tree = list_tree(false);
  for (size_t index = 0; index < tree.count; index++) kill(tree.members[index].pid, number);
}
