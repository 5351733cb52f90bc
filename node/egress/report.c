#include "egress/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "policy/denial.h"

/* The agent filters again. Doing so here keeps one sandbox from filling the pipe for all. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char instance[EGRESS_INSTANCE_SIZE];
    struct denial_filter filter;
} histories[EGRESS_SLOTS];

static bool is_news(const struct egress_denial *denial)
{
    WITH_LOCK(&lock);
    struct denial_filter *filter = &histories[denial->slot].filter;
    char *instance = histories[denial->slot].instance;
    if (!text_equal(instance, denial->instance)) {
        text_copy(instance, EGRESS_INSTANCE_SIZE, denial->instance);
        *filter = (struct denial_filter){ 0 };
    }
    return denial_judge(filter, denial->message, clock_steady_ms()) != DENIAL_SKIP;
}

void report_denial(const struct rules_file *sandbox, const char *fmt, ...)
{
    struct egress_denial denial = { .slot = sandbox->slot };
    text_copy(denial.instance, sizeof denial.instance, sandbox->instance);
    va_list arguments;
    va_start(arguments, fmt);
    vsnprintf(denial.message, sizeof denial.message, fmt, arguments);
    va_end(arguments);

    if (is_news(&denial) && write(EGRESS_FD_DENIALS, &denial, sizeof denial) < 0)
        log_warn("the agent was not told of instance %s: %s", denial.instance, denial.message);
}
