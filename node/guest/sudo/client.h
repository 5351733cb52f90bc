/* `sudo`, for runtimes that ignore the setuid bit. It has no rights: it asks the guest. */
#pragma once

int sudo_main(int argc, char **argv);
