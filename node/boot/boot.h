/* paddock-boot runs inside a gVisor sandbox and does what an initramfs does for a virtual machine.
 * gVisor keeps its writable layer where the host cannot see it, so it also carries that layer out.
 *
 * It is a short-lived static program that shares no code with the node: on any failure it says why
 * on stderr and exits. */
#pragma once

/* Where runsc mounts the size-capped disk, and where the guest's files are once the root is made.
 */
#define BOOT_DIR "/.paddock"
/* What only root may enter: the writable layer, the process limit and the stopped processes. */
#define BOOT_PRIVATE_DIR BOOT_DIR "/private"
#define BOOT_LAYER_DIR BOOT_PRIVATE_DIR "/layer"

/* Descriptors that the node passes to `enter`. */
#define BOOT_GUEST_FD 3
#define BOOT_LAYER_FD 4 /* a tar file, empty for a new disk */

/* Makes the writable root, limits tasks, and replaces this process with the guest. */
_Noreturn void root_enter(const char *max_tasks, char **guest_argv);

/* Both work on the current folder, with overlayfs's whiteouts and attributes left as they are. */
void layer_pack(int fd);
void layer_unpack(int fd);

/* Stop and continue every process but the guest, in an order that shells do not notice. */
void processes_stop(void);
void processes_continue(void);
