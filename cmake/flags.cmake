set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Assertions stay on: they guard invariants of a program that runs as root.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3")

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(
  -Wall -Wextra -Werror -Wshadow -Wvla -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
  -Wno-missing-field-initializers
  # Messages are cut to their buffers on purpose.
  $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
  -fstack-protector-strong $<$<NOT:$<PLATFORM_ID:Darwin>>:-fstack-clash-protection>
  -fno-omit-frame-pointer
  -ffunction-sections -fdata-sections)
if(NOT APPLE)
  add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack,--gc-sections,--as-needed)
endif()

# A static program cannot be sanitized, so its targets set the property PADDOCK_UNSANITIZED.
if(PADDOCK_SANITIZE)
  set(sanitized "$<NOT:$<BOOL:$<TARGET_PROPERTY:PADDOCK_UNSANITIZED>>>")
  add_compile_options("$<${sanitized}:-fsanitize=${PADDOCK_SANITIZE};-fno-sanitize-recover=all>")
  add_link_options("$<${sanitized}:-fsanitize=${PADDOCK_SANITIZE}>")
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE})
endif()
