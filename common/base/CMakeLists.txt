paddock_library(base ROOT .. LINKS Threads::Threads)
target_compile_definitions(base PUBLIC PADDOCK_VERSION="${PROJECT_VERSION}")
if(PADDOCK_CLIENT_ONLY)
  set_source_files_properties(clock_wait.c crowd.c daemon.c thread.c PROPERTIES HEADER_FILE_ONLY ON)
endif()

# The same code for static programs.
get_target_property(sources base SOURCES)
add_library(base_static STATIC EXCLUDE_FROM_ALL ${sources})
set_target_properties(base_static PROPERTIES PADDOCK_UNSANITIZED ON EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(base_static PUBLIC ..)
target_compile_definitions(base_static PUBLIC PADDOCK_VERSION="${PROJECT_VERSION}")

set(recipes ${PROJECT_SOURCE_DIR}/ops/templates)
file(GLOB names RELATIVE ${recipes} CONFIGURE_DEPENDS ${recipes}/*/manifest.json)
list(TRANSFORM names REPLACE "(.*)/manifest.json" "\"\\1\"")
list(JOIN names "," names)
set_source_files_properties(recipe.c PROPERTIES COMPILE_DEFINITIONS "RECIPE_NAMES=${names}")
