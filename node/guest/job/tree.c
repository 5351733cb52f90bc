#include "job/tree.h"

#include <signal.h>

enum {
    ROUND_MS = 2,
    GIVE_UP_MS = 10000, /* on a process that is stuck in the kernel */
};

size_t tree_signal(const struct tree *tree, int number)
{
    auto_census struct census census = census_read();
    size_t count = 0;

    for (size_t i = 0; i < census.count; i++)
        if (census.processes[i].session == tree->leader ||
            (tree->leader && census.processes[i].group == tree->leader))
            census.processes[i].serial = tree->serial;
    census_inherit_serials(&census);

    for (size_t i = 0; i < census.count; i++) {
        const struct process *process = &census.processes[i];
        if (process->serial != tree->serial || process->exited)
            continue;
        /* A signal to a group is atomic, so it also gets those forked since the census. */
        if (number == SIGKILL && tree->serial && process->group > 1)
            kill(-process->group, SIGKILL);
        kill(process->pid, number);
        count++;
    }
    return count;
}

static void on_round(struct timer *timer)
{
    struct sweep *sweep = CONTAINER_OF(timer, struct sweep, round);

    sweep->survivors = tree_signal(sweep->tree, SIGKILL);
    if (sweep->survivors > 0 && clock_steady_ms() < sweep->give_up)
        timer_start(timer, ROUND_MS);
    else
        sweep->done(sweep);
}

void sweep_init(struct sweep *sweep, struct loop *loop, void (*done)(struct sweep *))
{
    *sweep = (struct sweep){ .done = done };
    timer_init(&sweep->round, loop, on_round);
}

void sweep_start(struct sweep *sweep, const struct tree *tree)
{
    sweep->tree = tree;
    sweep->give_up = deadline_in(GIVE_UP_MS);
    /* Stopped, they can neither fork nor leave orphans that the census would not recognise. */
    if (tree->leader)
        kill(-tree->leader, SIGSTOP);
    timer_start(&sweep->round, 0);
}
