/* Booted templates: the memory and device state of a machine that waits for its boot_order. There
 * is one for each image, guest, kit and size, made when first needed and shared between nodes.
 * Blocks; safe from any thread or process. */
#pragma once

#include "artifact/draft.h"
#include "runtime/microvm/qemu.h"

/* The files of a booted template. A machine with saved memory has the same two, and more. */
#define BOOTED_BASE ARTIFACT_MEMORY_PREFIX ".base"
#define BOOTED_DEVICES ARTIFACT_MEMORY_PREFIX ".devices"

/* Links both files into the machine's folder, where they outlast the template. A missing template
 * is booted with the machine's cgroup and the plan's image and tap, and the cgroup left empty. */
int booted_link(const struct qemu_plan *plan, const char *image_id, struct error *err);
