#include "gpu/cdi.h"
#include "scratch.h"

static struct error err;

TestSuite(cdi, .init = scratch_begin, .fini = scratch_end, .timeout = 60);

Test(cdi, a_later_folder_takes_precedence_and_aliases_are_followed)
{
    scratch_write("etc/a.json", "{\"kind\":\"nvidia.com/gpu\",\"devices\":[{\"name\":\"0\"}]}");
    scratch_write("run/a.yaml",
                  "\xef\xbb\xbfkind: nvidia.com/gpu\r\n"
                  "containerEdits: &shared {env: [A=1]}\r\n"
                  "devices: [{name: 0, containerEdits: *shared}]\r\n");
    json_auto_t *specs = cdi_load("etc, missing, run", &err);
    cr_assert(specs, "%s", err.message);

    json_auto_t *edits = cdi_edits(specs, "0");
    auto_free char *text = json_dumps(edits, JSON_COMPACT);
    cr_expect_str_eq(text, "[{\"env\":[\"A=1\"]},{\"env\":[\"A=1\"]}]");
    cr_expect_null(cdi_edits(specs, "1"));
}

Test(cdi, a_spec_that_is_malformed_or_boundless_is_refused_by_name)
{
    scratch_write("etc/a.yaml", "kind: nvidia.com/gpu\ndevices: ]\n");
    assert_fails(!cdi_load("etc", &err), ERR_INVALID, "etc/a.yaml: line 2");
    scratch_write("etc/a.yaml", "&a [*a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a]");
    assert_fails(!cdi_load("etc", &err), ERR_INVALID, "etc/a.yaml: it is too large");
}
