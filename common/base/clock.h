/* Time in milliseconds, and its written forms. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* A deadline is a reading of clock_steady_ms. */
#define NO_DEADLINE INT64_MAX

/* The end of the year 9999, past which RFC 3339 cannot go. */
#define LATEST_UNIX_MS INT64_C(253402300799000)

int64_t clock_unix_ms(void);
int64_t clock_steady_ms(void);
void clock_sleep_ms(int64_t duration_ms);

static inline int64_t deadline_in(int64_t duration_ms)
{
    return clock_steady_ms() + duration_ms;
}

/* As poll wants it: -1 for NO_DEADLINE, 0 once passed. */
int deadline_left_ms(int64_t deadline);

/* A condition variable that deadline_wait can be used with. */
void deadline_cond_init(pthread_cond_t *cond);
/* pthread_cond_wait that gives up, returning false, at the deadline. */
bool deadline_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline);

/* Returned by value, so `time_format(t).text` lasts to the end of the statement. */
struct time_text {
    char text[32];
};

/* RFC 3339 in UTC with milliseconds. */
struct time_text time_format(int64_t unix_ms);
/*
 * RFC 3339, also with a space for the T, without seconds, or with UTC for the Z; or Unix seconds or
 * milliseconds. What is ambiguous, such as a time without a zone, is refused.
 */
int time_parse(const char *text, int64_t *unix_ms, struct error *err);
/* "1800" (seconds), "30m", "1h30m", "1.5h", "2 weeks" or "250ms". */
int duration_parse(const char *text, int64_t *duration_ms, struct error *err);
