# Not libsodium, whose one hash would bring all the others along.
find_library(MD_STATIC libmd.a REQUIRED)

# The library serves the tests. The program is compiled again, as it can never be sanitized.
paddock_library(guest FOLDERS file job session sudo vm LINKS wire ${MD_STATIC})
get_target_property(sources guest SOURCES)

add_executable(paddock-guest main.c ${sources})
set_target_properties(paddock-guest PROPERTIES PADDOCK_UNSANITIZED ON)
target_include_directories(paddock-guest PRIVATE .)
target_link_libraries(paddock-guest PRIVATE wire_static ${MD_STATIC})
# The linker warns of any function that would need NSS.
target_link_options(paddock-guest PRIVATE -static-pie LINKER:--fatal-warnings)
# Each gVisor sandbox holds a copy in its memory.
target_link_options(paddock-guest PRIVATE $<$<NOT:$<CONFIG:Debug>>:LINKER:--strip-all>)

if(TARGET unit-guest)
  set(tested paddock-guest)
  if(PADDOCK_SANITIZE)
    set(tested sanitized-guest)
    paddock_program(sanitized-guest guest)
    set_target_properties(sanitized-guest PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit EXPORT_COMPILE_COMMANDS OFF)
  endif()
  add_dependencies(unit-guest ${tested})
  target_compile_definitions(unit-guest PRIVATE GUEST_PROGRAM="$<TARGET_FILE:${tested}>")
endif()
