paddock_library(wire ROOT .. LINKS base policy proto PACKAGES libsodium)

# Framing alone, for static programs.
add_library(wire_static STATIC EXCLUDE_FROM_ALL bulk.c frame.c message.c)
set_target_properties(wire_static PROPERTIES PADDOCK_UNSANITIZED ON EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(wire_static PUBLIC base_static proto)
