/* Many threads at one thing. */
#pragma once

#include <assert.h>
#include <stddef.h>

#define THRONG_SIZE 8

/* Each thread calls `step` for so many rounds. Returns once all have finished. */
void throng(size_t rounds, void (*step)(size_t thread, size_t round));
