/*
 * A slot's egress policy as a file, by which the agent tells paddock-egress. A slot whose instance
 * has always been open has none. Files are replaced, never changed, and a reader looks for that
 * before each step that it takes, so a policy binds as soon as it is written: no message is needed,
 * and neither program has to be running for the other. Safe from any thread.
 */
#pragma once

#include "base/buffer.h"
#include "egress/launch.h"
#include "policy/egress.h"

/* `dir` is the folder's descriptor. `policy` must have passed egress_compile. */
int rules_file_write(int dir, unsigned slot, const char *instance,
                     const struct egress_policy *policy, struct error *err);
/* Whether writing would change nothing. */
bool rules_file_holds(int dir, unsigned slot, const char *instance,
                      const struct egress_policy *policy);
bool rules_file_exists(int dir, unsigned slot);
/* Succeeds when already gone. */
int rules_file_remove(int dir, unsigned slot, struct error *err);

struct rules_file {
    unsigned slot;
    const char *instance;
    struct egress_rules rules;
    int fd;
    struct buffer text;
};

/* NULL on failure, with ERR_NOT_FOUND if there is no file. */
struct rules_file *rules_file_read(int dir, unsigned slot, struct error *err);
/* False once it has been replaced or removed. Costs one fstat. */
bool rules_file_is_current(const struct rules_file *file);
void rules_file_release(struct rules_file **file);
#define auto_rules_file __attribute__((cleanup(rules_file_release)))
