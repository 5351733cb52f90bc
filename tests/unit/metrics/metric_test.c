#include <criterion/criterion.h>
#include <stdio.h>

#include "base/text.h"
#include "base/thread.h"
#include "metrics/metric.h"

#define THREADS 8
#define NAMES 50
#define ROUNDS 200

static struct metric counter = { { METRIC_COUNTER, "things_total", "Things.", { "kind" } } };
static struct buffer text;

static void release_text(void)
{
    buffer_release(&text);
}

TestSuite(metric, .fini = release_text, .timeout = 60);

static void expect_line(const char *line)
{
    auto_free char *whole = xasprintf("\n%s\n", line);
    cr_expect(strstr(text.data, whole), "no '%s' in:\n%s", line, text.data);
}

static size_t count_samples(int64_t *sum)
{
    size_t count = 0;
    for (const char *at = text.data; (at = strstr(at, "\"} ")); count++)
        *sum += strtoll(at += 3, NULL, 10);
    return count;
}

Test(metric, a_label_stays_text)
{
    metric_add(&counter, LABELS("a\"} 9\nforged\\\xff"), 2);
    metric_expose(&text, &counter);
    cr_expect_str_eq(text.data,
                     "# HELP things_total Things.\n# TYPE things_total counter\n"
                     "things_total{kind=\"a\\\"} 9\\nforged\\\\\xef\xbf\xbd\"} 2\n");
}

Test(metric, labels_that_only_split_differently_are_different_series)
{
    static struct metric pairs = { { METRIC_GAUGE, "pairs", "Pairs.", { "a", "b" } } };
    metric_add(&pairs, LABELS("xy", "z"), 3);
    metric_add(&pairs, LABELS("x", "yz"), 5);
    metric_add(&pairs, LABELS("xy", "z"), -1);
    metric_expose(&text, &pairs);
    expect_line("pairs{a=\"xy\",b=\"z\"} 2");
    expect_line("pairs{a=\"x\",b=\"yz\"} 5");
}

Test(metric, a_histogram_is_cumulative_and_a_bound_belongs_to_its_bucket)
{
    static struct metric waits = { { METRIC_HISTOGRAM, "wait_seconds", "Waits." } };
    metric_observe_us(&waits, NO_LABELS, 1000);
    metric_observe_us(&waits, NO_LABELS, 1001);
    metric_observe_us(&waits, NO_LABELS, 3600000000);
    metric_expose(&text, &waits);
    expect_line("wait_seconds_bucket{le=\"0.001\"} 1");
    expect_line("wait_seconds_bucket{le=\"0.005\"} 2");
    expect_line("wait_seconds_bucket{le=\"120\"} 2");
    expect_line("wait_seconds_bucket{le=\"+Inf\"} 3");
    expect_line("wait_seconds_sum 3600.002001");
    expect_line("wait_seconds_count 3");
}

static void count_names(int names)
{
    for (int i = 0; i < names; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        metric_add(&counter, LABELS(name), 1);
    }
}

Test(metric, series_are_bounded_and_nothing_goes_uncounted)
{
    count_names(20 * METRIC_MAX_SERIES);
    metric_expose(&text, &counter);
    int64_t sum = 0;
    cr_expect_eq(count_samples(&sum), METRIC_MAX_SERIES + 1);
    cr_expect_eq(sum, 20 * METRIC_MAX_SERIES);
    expect_line("things_total{kind=\"other\"} 19456");
}

static void *count_along(void *barrier)
{
    pthread_barrier_wait(barrier);
    for (int round = 0; round < ROUNDS; round++)
        count_names(NAMES);
    return NULL;
}

Test(metric, threads_that_race_for_a_series_share_it)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = thread_start("counter", count_along, &barrier);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    metric_expose(&text, &counter);
    int64_t sum = 0;
    cr_expect_eq(count_samples(&sum), NAMES);
    cr_expect_eq(sum, THREADS * NAMES * ROUNDS);
}
