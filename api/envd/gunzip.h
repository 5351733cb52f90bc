/* Unpacks a gzip body on its way to another taker. */
#pragma once

#include "http/request.h"

/* Lives in `arena`. It fails before `plain` is finished if the body is damaged or cut short. */
struct upload gunzip_upload(struct arena *arena, struct upload plain);
