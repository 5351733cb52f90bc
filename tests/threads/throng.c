#include "throng.h"

#include "base/thread.h"

struct member {
    pthread_t thread;
    size_t number, rounds;
    void (*step)(size_t thread, size_t round);
    pthread_barrier_t *start;
};

static void *run(void *argument)
{
    const struct member *member = argument;
    pthread_barrier_wait(member->start);
    for (size_t round = 0; round < member->rounds; round++)
        member->step(member->number, round);
    return NULL;
}

void throng(size_t rounds, void (*step)(size_t thread, size_t round))
{
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, THRONG_SIZE);
    struct member members[THRONG_SIZE];
    for (size_t i = 0; i < THRONG_SIZE; i++) {
        members[i] = (struct member){ .number = i, rounds, step, &start };
        members[i].thread = thread_start("throng", run, &members[i]);
    }
    for (size_t i = 0; i < THRONG_SIZE; i++)
        pthread_join(members[i].thread, NULL);
    pthread_barrier_destroy(&start);
}
