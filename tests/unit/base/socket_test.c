#include <criterion/criterion.h>
#include <unistd.h>

#include "base/file.h"
#include "base/socket.h"

Test(socket, a_listener_replaces_a_socket_and_no_other_file, .timeout = 30)
{
    char folder[] = "/tmp/paddock-socket-XXXXXX";
    struct error err;
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    for (int i = 0; i < 2; i++) {
        auto_fd int listener = -1;
        cr_expect_eq(socket_listen("unix:socket", &listener, &err), 0, "%s", err.message);
    }

    auto_buffer struct buffer kept = { 0 };
    cr_assert_eq(file_publish("notes", "mine", 0600, &err), 0);
    cr_expect(socket_listen("unix:notes", &(int){ 0 }, &err) < 0 && err.code == ERR_EXISTS);
    cr_expect(file_read(AT_FDCWD, "notes", KIB, &kept, &err) == 0 && kept.len == 4);
    cr_assert_eq(file_remove_tree(folder, &err), 0);
}
