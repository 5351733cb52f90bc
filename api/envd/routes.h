/* The envd front's tables, one for each file. */
#pragma once

#include "envd/front.h"

extern const struct route process_routes[], input_routes[];
extern const struct route filesystem_routes[], watch_routes[];
extern const struct route download_routes[], upload_routes[];
