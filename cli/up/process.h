/* Processes that are not our children: those of an `up` that was killed. Pids get reused. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* A descriptor that keeps meaning this process, or -1 if it is gone. */
int process_open(pid_t pid);
/* Sends the signal, and SIGKILL after the grace. Blocks until the process has ended. */
void process_stop(int process, int signal_number, int64_t grace_ms);

/* Writes `<stem>.pid`, and beside it what tells the process from a later one with its pid. */
int pid_file_write(const char *stem, pid_t pid, struct error *err);
void pid_file_remove(const char *stem);
/* As process_open, for the very process that the file was written for. */
int pid_file_open(const char *stem);
