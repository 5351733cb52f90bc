#include "stream.h"

#include <criterion/criterion.h>
#include <string.h>
#include <unistd.h>

Test(stream, a_scratch_file_lies_in_tmpdir_and_leaves_nothing_there)
{
    char folder[] = "/tmp/paddock-stream-XXXXXX";
    struct error err;
    cr_assert(mkdtemp(folder) && setenv("TMPDIR", folder, true) == 0);
    auto_stream FILE *made = stream_scratch(&err);
    cr_expect(made && rmdir(folder) == 0);

    cr_assert_null(stream_scratch(&err));
    cr_expect(strstr(err.message, folder));

    setenv("TMPDIR", "", true);
    cr_expect_str_eq(stream_scratch_folder(), "/tmp");
}
