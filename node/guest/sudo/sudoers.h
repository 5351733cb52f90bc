/*
 * Reads sudoers for one thing: a grant of every command without a password, such as
 *
 *     %sudo ALL=(ALL:ALL) NOPASSWD: ALL
 *
 * As in sudo, includes are followed and the last rule that applies decides. Aliases, host names
 * and lists of commands are not interpreted: they never grant, and where one might restrict an
 * earlier grant, that grant is void.
 */
#pragma once

#include "account.h"

/* `with_group`: a group was asked for as well. */
bool sudoers_allow(const char *path, const struct accounts *accounts, const struct account *asker,
                   const struct account *target, bool with_group);
