/* Sandboxes as QEMU microvm machines, each restored from a booted template. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops microvm_ops;
