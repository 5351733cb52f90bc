# Static, since it runs inside any image.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(paddock-step ${sources})
set_target_properties(paddock-step PROPERTIES PADDOCK_UNSANITIZED ON)
target_link_options(paddock-step PRIVATE -static LINKER:--strip-debug)
target_link_libraries(paddock-step PRIVATE base_static archive acl z)
