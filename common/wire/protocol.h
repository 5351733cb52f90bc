/* Versions of the protocols in proto/. Adding a field does not raise one; changing a meaning does.
 */
#pragma once

#define CONTROL_VERSION 1
#define CONTROL_MAX_MESSAGE (16 << 20)

#define STREAM_VERSION 1
