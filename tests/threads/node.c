#include <semaphore.h>

#include "agent/journal.h"
#include "agent/workers.h"
#include "base/fd.h"
#include "base/file.h"
#include "throng.h"

#define NOTICES_EACH 100

struct errand {
    struct job job;
    sem_t done;
    int runs;
};

static struct workers *workers;

static void run_errand(struct job *job)
{
    struct errand *errand = CONTAINER_OF(job, struct errand, job);
    errand->runs++;
    sem_post(&errand->done);
}

static void submit_or_withdraw(UNUSED size_t thread, size_t round)
{
    struct errand errand = { .job.run = run_errand };
    sem_init(&errand.done, 0, 0);
    workers_submit(workers, &errand.job);
    bool is_withdrawn = round % 2 && workers_withdraw(workers, &errand.job);
    if (!is_withdrawn)
        sem_wait(&errand.done);
    assert(errand.runs == !is_withdrawn);
    sem_destroy(&errand.done);
}

static struct journal *journal;
static uint64_t cursor;

static void read_on(int64_t deadline)
{
    auto_arena struct arena arena = { 0 };
    const Control__Journal *news =
        journal_poll(journal, journal_take_turn(journal), cursor, deadline, &arena);
    for (size_t i = 0; i < news->n_entries; i++) {
        assert(news->entries[i]->number == cursor + 1);
        cursor++;
    }
}

static void write_or_read(size_t thread, UNUSED size_t round)
{
    if (thread == 0)
        read_on(deadline_in(1));
    else
        journal_add_notice(journal, "sandbox", "info", "test", "a line");
}

int main(void)
{
    workers = workers_new("test", 3);
    throng(1000, submit_or_withdraw);
    workers_stop(workers);
    workers_free(workers);

    char folder[] = "/tmp/paddock-threads-XXXXXX";
    struct error err;
    auto_fd int dir = open(mkdtemp(folder) ?: "", O_DIRECTORY | O_CLOEXEC);
    journal = journal_open(dir, &err);
    assert(journal);
    throng(NOTICES_EACH, write_or_read);
    assert(journal_end(journal) == (THRONG_SIZE - 1) * NOTICES_EACH);
    while (cursor < journal_end(journal))
        read_on(NO_DEADLINE);
    journal_close(journal);
    return file_remove_tree(folder, &err);
}
