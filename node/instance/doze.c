/* Stopping a machine that has nothing to do, by its cgroup. */
#include "base/log.h"
#include "base/thread.h"
#include "instance/internal.h"

uint64_t instance_use_count(struct instance *instance)
{
    WITH_LOCK(&instance->lock);
    return instance->use_count;
}

bool instance_doze(struct instance *instance, uint64_t use_count)
{
    WITH_LOCK(&instance->lock);
    if (instance->driver->abilities.is_restless && instance->use_count == use_count)
        instance->is_dozing |=
            cgroup_begin_freeze(instance->machine.cgroup, &(struct error){ 0 }) == 0;
    return instance->is_dozing;
}

bool instance_is_dozing(struct instance *instance)
{
    WITH_LOCK(&instance->lock);
    return instance->is_dozing;
}

void instance_rouse(struct instance *instance)
{
    struct error err;
    WITH_LOCK(&instance->lock);
    instance->use_count++;
    if (instance->is_dozing && cgroup_thaw(instance->machine.cgroup, &err) < 0)
        log_warn("wake instance %s: %s", instance->id, err.message);
    else
        instance->is_dozing = false;
}
