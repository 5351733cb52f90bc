find_program(PROTOC_C protoc-c REQUIRED)
find_library(PROTOBUF_C libprotobuf-c.a REQUIRED)

file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.proto)
list(TRANSFORM protos REPLACE "\\.proto$" ".pb-c.c" OUTPUT_VARIABLE sources)
list(TRANSFORM protos REPLACE "\\.proto$" ".pb-c.h" OUTPUT_VARIABLE headers)
add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND ${PROTOC_C} --c_out=${CMAKE_CURRENT_BINARY_DIR} ${protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${protos})

# Unsanitized and linked with the static runtime, so that the guest can use it too.
add_library(proto STATIC ${sources})
set_target_properties(proto PROPERTIES PADDOCK_UNSANITIZED ON)
target_include_directories(proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(proto PUBLIC ${PROTOBUF_C})
