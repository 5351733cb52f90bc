#include "drain.h"

#include "store/nodes.h"

int drain_step(struct scheduler *scheduler, struct error *err)
{
    return store_drains_give_up(scheduler->db, scheduler->settings.region,
                                "its files are on this node alone", err);
}
