/* What create.c needs of its field table. */
#pragma once

#include "service/create.h"

/* The choices of create_args.runtime. */
extern const char *const runtime_names[];

/* An SDK that knows no Paddock option sets one as the metadata key `paddock.<option>`. */
int create_args_apply_metadata(struct create_args *args, struct arena *arena, struct error *err);
