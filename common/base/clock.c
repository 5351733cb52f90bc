#include "base/clock.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"

static int64_t read_clock_ms(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static struct timespec timespec_of(int64_t ms)
{
    return (struct timespec){ .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000 };
}

int64_t clock_unix_ms(void)
{
    return read_clock_ms(CLOCK_REALTIME);
}

int64_t clock_steady_ms(void)
{
    return read_clock_ms(CLOCK_MONOTONIC);
}

void clock_sleep_ms(int64_t duration_ms)
{
    struct timespec left = timespec_of(duration_ms);
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

int deadline_left_ms(int64_t deadline)
{
    if (deadline == NO_DEADLINE)
        return -1;
    int64_t left = deadline - clock_steady_ms();
    return left < 0 ? 0 : (int)MIN(left, INT_MAX);
}

void deadline_cond_init(pthread_cond_t *cond)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool deadline_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline)
{
    if (deadline == NO_DEADLINE)
        return pthread_cond_wait(cond, mutex) == 0;
    struct timespec until = timespec_of(MAX(deadline, 0));
    return pthread_cond_timedwait(cond, mutex, &until) == 0;
}

struct time_text time_format(int64_t unix_ms)
{
    int ms = (int)((unix_ms % 1000 + 1000) % 1000);
    time_t seconds = (unix_ms - ms) / 1000;
    struct tm utc = { 0 };
    gmtime_r(&seconds, &utc);

    struct time_text out = { "" };
    size_t used = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &utc);
    snprintf(out.text + used, sizeof out.text - used, ".%03dZ", ms);
    return out;
}

/* Reads ".123456" as 123. */
static const char *parse_fraction(const char *at, int *ms)
{
    *ms = 0;
    if (*at != '.' || !isdigit((unsigned char)at[1]))
        return at;
    at++;
    for (int scale = 100; isdigit((unsigned char)*at); at++, scale /= 10)
        *ms += (*at - '0') * scale;
    return at;
}

int time_parse(const char *text, int64_t *unix_ms, struct error *err)
{
    struct tm given = { 0 }, zone = { 0 };
    const char *at = strptime(text, "%Y-%m-%d", &given);
    at = at && *at && strchr("Tt ", *at) ? strptime(at + 1, "%H:%M:%S", &given) : NULL;
    if (!at)
        return error_set(err, ERR_INVALID, "'%s' is not a time like 2030-01-31T12:00:00Z", text);

    int ms;
    at = parse_fraction(at, &ms);
    at = strcmp(at, "z") == 0 ? "" : strptime(at, "%z", &zone);
    if (!at || *at)
        return error_set(err, ERR_INVALID, "'%s' must end in Z or an offset like +02:00", text);

    int day = given.tm_mday;
    time_t seconds = timegm(&given);
    if (given.tm_mday != day)
        return error_set(err, ERR_INVALID, "'%s' names a day that its month lacks", text);
    *unix_ms = ((int64_t)seconds - zone.tm_gmtoff) * 1000 + ms;
    return 0;
}

int duration_parse(const char *text, int64_t *duration_ms, struct error *err)
{
    static const struct {
        const char *suffix;
        int64_t ms;
    } units[] = { { "ms", 1 }, { "s", 1000 }, { "m", 60000 }, { "h", 3600000 }, { "d", 86400000 } };

    int64_t total = 0;
    const char *at = text;
    do {
        char *end = (char *)at;
        long long count = isdigit((unsigned char)*at) ? strtoll(at, &end, 10) : -1;
        int64_t unit_ms = at == text && !*end ? 1000 : 0;
        for (size_t i = 0; !unit_ms && i < ARRAY_LEN(units); i++) {
            if (strncmp(end, units[i].suffix, strlen(units[i].suffix)) == 0) {
                unit_ms = units[i].ms;
                end += strlen(units[i].suffix);
            }
        }
        if (count < 0 || count > INT32_MAX || !unit_ms ||
            __builtin_add_overflow(total, count * unit_ms, &total))
            return error_set(err, ERR_INVALID, "'%s' is not a duration like 1800, 30m or 1h", text);
        at = end;
    } while (*at);

    *duration_ms = total;
    return 0;
}
