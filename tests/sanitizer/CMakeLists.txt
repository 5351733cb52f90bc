# Planted faults, which prove that a sanitizer run can fail.
if(PADDOCK_SANITIZE STREQUAL thread)
  add_library(planted-race SHARED race_on_load.c)
  set_target_properties(planted-race PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
  add_test(NAME threads-a-race-fails-a-unit-test
    COMMAND sh -c [[! report=$(LD_PRELOAD="$0 $1" "$2" 2>&1) && echo "$report" | grep race_plant]]
            libtsan.so.2 $<TARGET_FILE:planted-race> $<TARGET_FILE:threads-base>)
endif()
if(NOT PADDOCK_SANITIZE MATCHES address)
  return()
endif()

# tests/e2e/test_sanitizer.py preloads this into a real service.
add_library(planted-leak SHARED leak.c leak_on_load.c)
set_target_properties(planted-leak PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)

pkg_check_modules(criterion REQUIRED QUIET IMPORTED_TARGET criterion)
add_executable(unit-planted-leak leak.c leaking_test.c)
target_link_libraries(unit-planted-leak PRIVATE PkgConfig::criterion)
target_compile_options(unit-planted-leak PRIVATE -Wno-missing-prototypes)
target_link_options(unit-planted-leak PRIVATE LINKER:--no-gc-sections)
set_target_properties(unit-planted-leak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
add_test(NAME a-leak-fails-a-unit-test
  COMMAND sh -c [[! report=$("$0" 2>&1) && echo "$report" | grep LeakSanitizer]]
          $<TARGET_FILE:unit-planted-leak>)
