# Static, since it runs inside any image. Of libarchive it takes only tar, and so no compressor.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(paddock-boot ${sources})
set_target_properties(paddock-boot PROPERTIES PADDOCK_UNSANITIZED ON)
target_link_options(paddock-boot PRIVATE -static LINKER:--wrap=_dl_get_origin)
target_link_libraries(paddock-boot PRIVATE archive acl)
