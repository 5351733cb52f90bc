#include "net/owners.h"

#include "base/text.h"
#include "base/thread.h"

void owners_release(struct owners *owners)
{
    for (unsigned slot = SLOT_FIRST; slot <= SLOT_LAST; slot++)
        free(TAKE(owners->ids[slot]));
}

unsigned owners_take(struct owners *owners, const char *id, struct error *err)
{
    WITH_LOCK(&owners->lock);
    for (unsigned i = 0; i < SLOT_LAST; i++) {
        unsigned slot = (owners->last_taken + i) % SLOT_LAST + SLOT_FIRST;
        if (!owners->ids[slot]) {
            owners->ids[slot] = xstrdup(id);
            return owners->last_taken = slot;
        }
    }
    error_format(err, ERR_UNAVAILABLE, "this node's %u network links are in use", SLOT_LAST);
    return NO_SLOT;
}

void owners_inherit(struct owners *owners, unsigned slot, const char *id)
{
    WITH_LOCK(&owners->lock);
    free(owners->ids[slot]);
    owners->ids[slot] = xstrdup(id);
    owners->last_taken = MAX(owners->last_taken, slot);
}

void owners_vacate(struct owners *owners, unsigned slot)
{
    WITH_LOCK(&owners->lock);
    free(TAKE(owners->ids[slot]));
}

unsigned owners_find(struct owners *owners, const char *id, struct error *err)
{
    WITH_LOCK(&owners->lock);
    for (unsigned slot = SLOT_FIRST; slot <= SLOT_LAST; slot++) {
        if (text_equal(owners->ids[slot], id))
            return slot;
    }
    error_format(err, ERR_NOT_FOUND, "instance %s has no network", id);
    return NO_SLOT;
}

char *owners_copy_id(struct owners *owners, unsigned slot)
{
    WITH_LOCK(&owners->lock);
    return owners->ids[slot] ? xstrdup(owners->ids[slot]) : NULL;
}
