/* All that can be done to a sandbox. */
#pragma once

#include "agent/sandbox.h"

/* starting.c */
extern const struct task_kind task_start, task_resume, task_rollback;
/* What Resume comes to on a running sandbox. */
extern const struct task_kind task_extend;
extern const struct task_kind task_retime;

/* Makes a sandbox in transit run again. If it never will, it becomes a paused one that says why. */
int task_land(struct task *task, struct error *err);

/* egress.c */
extern const struct task_kind task_egress;

/* saving.c */
extern const struct task_kind task_pause, task_snapshot, task_depart;
/* A pause at a timer. If it fails, the sandbox is frozen and owed another. */
extern const struct task_kind task_expire;
/* In its place when it would have to queue: freezes now, and leaves the pause owed. */
extern const struct task_kind task_halt;

/* Turns the task's sandbox, running or frozen, into a pause image. On failure it is as before. */
int pause_to_image(struct task *task, bool with_memory, struct error *err);
/* A new id for a pause image. */
void pause_image_name(char out[ARTIFACT_ID_SIZE]);

/* ending.c */
/* An end writes the tombstone, and the release that follows frees what the sandbox held. */
extern const struct task_kind task_end, task_release;
/* Ends the sandbox if its machine has died. */
extern const struct task_kind task_examine;

/* Kills the sandbox's machine, and leaves removing it to a task that the caller need not wait for.
 */
void task_retire_instance(struct task *task);
/* Ends the sandbox from within another task, and queues its release. */
void task_end_now(struct task *task, const char *reason, const char *detail);
/* Makes a tombstone of a sandbox whose end the task has just committed. */
void task_bury(struct task *task);
/* Status.end_reason for a machine that died so. */
const char *death_reason(enum instance_death death);
/* Logs a failure, after which the next start of the agent finishes the job. Accepts "". */
void discard_image(struct agent *agent, const char *image_id);
