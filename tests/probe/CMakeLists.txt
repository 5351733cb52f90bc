# Static, to be copied into a sandbox.
set(node ${PROJECT_SOURCE_DIR}/node)
add_executable(cgroup-probe cgroup_probe.c ${node}/process/cgroup.c ${node}/process/patience.c)
set_target_properties(cgroup-probe PROPERTIES PADDOCK_UNSANITIZED ON
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/probe)
target_include_directories(cgroup-probe PRIVATE ${node})
target_link_libraries(cgroup-probe PRIVATE base_static)
target_link_options(cgroup-probe PRIVATE -static)

add_library(nvml-stand-in MODULE nvml_stand_in.c)
set_target_properties(nvml-stand-in PROPERTIES PADDOCK_UNSANITIZED ON
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/probe)
target_compile_options(nvml-stand-in PRIVATE -Wno-missing-prototypes)
