# Unit tests of what threads share. Plain programs, since Criterion cannot start under TSan.
foreach(library IN ITEMS base api node)
  add_executable(threads-${library} ${library}.c throng.c)
  target_link_libraries(threads-${library} PRIVATE ${library})
  set_target_properties(threads-${library} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
  add_test(NAME threads-${library} COMMAND threads-${library})
  set_tests_properties(threads-${library} PROPERTIES TIMEOUT 120)
endforeach()
