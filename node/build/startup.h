/* A template's start and ready commands. These block. */
#pragma once

#include "build/transcript.h"
#include "instance/instance.h"
#include "process/patience.h"

/* Starts the one, and repeats the other until it succeeds. Fails at once if the first does. */
int startup_run(struct instance *instance, const Build__Startup *startup, struct patience patience,
                struct transcript *transcript, struct error *err);

/* The same for a new sandbox, unless `startup` is NULL or its saved memory has it running. */
int startup_replay(struct instance *instance, const Build__Startup *startup, int cancel_fd,
                   struct error *err);
