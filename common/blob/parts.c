#include "blob/parts.h"

#include <string.h>

#include "base/thread.h"

#define PAGE_BYTES 4096
#define THREADS 4

static bool is_zero_page(const char *data, size_t len)
{
    static const char zeros[PAGE_BYTES];
    return memcmp(data, zeros, MIN(len, PAGE_BYTES)) == 0;
}

size_t page_run(const char *data, size_t len, bool *is_zeros)
{
    *is_zeros = is_zero_page(data, len);
    size_t run = PAGE_BYTES;
    while (run < len && is_zero_page(data + run, len - run) == *is_zeros)
        run += PAGE_BYTES;
    return MIN(run, len);
}

struct crew {
    struct index *index;
    part_job *job;
    void *context;

    pthread_mutex_t lock;
    size_t next;
    struct error failure; /* the first; its code is 0 until then */
};

/* Hands in the outcome of the last part, and takes the next. */
static struct part *next_part(struct crew *crew, const struct error *outcome)
{
    WITH_LOCK(&crew->lock);
    if (outcome && !crew->failure.code)
        crew->failure = *outcome;
    bool is_over = crew->failure.code || crew->next == crew->index->part_count;
    return is_over ? NULL : &crew->index->parts[crew->next++];
}

static void *work(void *argument)
{
    struct crew *crew = argument;
    struct workbench bench = { 0 };
    struct error err;
    for (struct part *part = next_part(crew, NULL); part;)
        part = next_part(crew, crew->job(crew->context, part, &bench, &err) < 0 ? &err : NULL);
    buffer_release(&bench.plain);
    buffer_release(&bench.packed);
    return NULL;
}

int parts_for_each(struct index *index, part_job *job, void *context, struct error *err)
{
    struct crew crew = { index, job, context, PTHREAD_MUTEX_INITIALIZER };
    pthread_t helpers[THREADS - 1];
    size_t hired = 0;
    while (hired + 1 < MIN(THREADS, index->part_count) &&
           pthread_create(&helpers[hired], NULL, work, &crew) == 0)
        hired++;
    work(&crew);
    while (hired)
        pthread_join(helpers[--hired], NULL);

    if (!crew.failure.code)
        return 0;
    *err = crew.failure;
    return -1;
}
