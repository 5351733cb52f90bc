/* Whether to use KVM. Some hosts have a /dev/kvm under which no stock kernel boots. */
#pragma once

#include "runtime/microvm/kit.h"

/* Fails, saying why, where machines must be emulated. The answer of a trial boot is kept in the
 * cache until the host restarts or the kit changes. Blocks. */
int accelerator_check_kvm(const struct kit *kit, struct error *err);
